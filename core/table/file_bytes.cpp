#include "table/file_bytes.h"

#include <fmt/core.h>
#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <new>

#include "base/files.h"
#include "table/disk.h"
#include "table/limits.h"

namespace lamina::tables {
namespace {

std::shared_ptr<std::vector<std::uint8_t>> bytes_of(const std::string& content) {
  return std::make_shared<std::vector<std::uint8_t>>(content.begin(), content.end());
}

void copy_from(const DiskFile& file, std::size_t offset, std::size_t count, void* into) {
  file.read(static_cast<std::int64_t>(offset), static_cast<std::int64_t>(count), into);
  file.require_unchanged();
}

std::uint64_t inflation_limit(std::uint64_t packed_bytes) {
  return std::max<std::uint64_t>(max_inflated_bytes, packed_bytes * max_inflation);
}

std::vector<std::uint8_t> gunzip(std::string_view packed, const std::string& file) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  const std::size_t packed_bytes = packed.size();
  const std::size_t declared = declared_gzip_size(packed);
  std::vector<std::uint8_t> content(std::clamp(declared, packed_bytes, 16 * packed_bytes));
  std::size_t size = 0;
  while (packed.find_first_not_of('\0') != std::string_view::npos) {
    std::size_t read = 0;
    std::size_t written = 0;
    const auto status = libdeflate_gzip_decompress_ex(inflater.get(), packed.data(), packed.size(),
                                                      content.data() + size, content.size() - size, &read, &written);
    if (status == LIBDEFLATE_SUCCESS) {
      packed.remove_prefix(read);
      size += written;
    } else if (status == LIBDEFLATE_INSUFFICIENT_SPACE) {
      check_inflated_size(file, packed_bytes, std::max(declared, content.size() + 1));
      content.resize(declared > content.size() ? declared
                                               : std::min(2 * content.size(), inflation_limit(packed_bytes)));
    } else {
      throw InputError({file}, "This gzip file is damaged or cut short.");
    }
  }
  content.resize(size);
  return content;
}

}  // namespace

bool is_gzip(std::string_view start) { return start.starts_with("\x1f\x8b"); }

std::size_t declared_gzip_size(std::string_view packed) {
  std::size_t declared = 0;
  for (std::size_t i = 1; i <= std::min<std::size_t>(4, packed.size()); ++i) {
    declared = declared << 8 | static_cast<unsigned char>(packed[packed.size() - i]);
  }
  return declared;
}

double estimate_gzip_size(const std::string& path, std::size_t declared, double limit) {
  // libdeflate, which is faster, cannot inflate only a part.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  const auto packed = static_cast<double>(std::filesystem::file_size(path));
  std::vector<char> piece(1 << 20);
  for (double seen = 0; file;) {
    const int count = gzread(file.get(), piece.data(), piece.size());
    if (count < 0) break;
    seen += count;
    if (count < std::ssize(piece)) return seen;
    const double estimate = seen * packed / static_cast<double>(gzoffset(file.get()));
    if (estimate < 1.25 * static_cast<double>(declared)) break;
    if (2 * estimate < limit || seen > limit) return estimate;
  }
  return static_cast<double>(declared);
}

std::string file_behind(const std::string& path) {
  if (path == standard_input) return "/dev/stdin";
  std::error_code absent;
  const std::string archive = path.substr(0, path.rfind(':'));
  return !std::filesystem::exists(path, absent) && std::filesystem::is_regular_file(archive, absent) ? archive : path;
}

FileBytes::FileBytes(const std::string& path, const Location& named_at) : name_(path) {
  if (path == standard_input) {
    // A process can read it only once, but a sweep reads its data again and again.
    static const auto content = bytes_of(read_file("/dev/stdin", named_at));
    name_ = "standard input";
    owned_ = content;
    inflate_if_gzipped();
    return;
  }
  name_ = file_behind(path);
  if (name_ != path) member_ = path.substr(name_.size() + 1);
  std::error_code error;
  // A pipe has no size, and neither has a file of /proc.
  if (std::filesystem::file_size(name_, error) > 0 && !error) {
    disk_ = std::make_shared<const DiskFile>(name_, named_at);
  } else {
    owned_ = bytes_of(read_file(name_, named_at));
  }
  inflate_if_gzipped();
}

FileBytes::FileBytes(std::string name, std::vector<std::uint8_t> content)
    : name_(std::move(name)), owned_(std::make_shared<std::vector<std::uint8_t>>(std::move(content))) {
  inflate_if_gzipped();
}

void FileBytes::inflate_if_gzipped() {
  if (!is_gzip(read(0, 2).bytes)) return;
  owned_ = std::make_shared<std::vector<std::uint8_t>>(gunzip(read().bytes, name_));
  disk_.reset();
}

std::size_t FileBytes::size() const { return disk_ ? disk_->size() : owned_->size(); }

void FileBytes::require_unchanged() const {
  if (disk_) disk_->require_unchanged();
}

BytePiece FileBytes::read(std::size_t offset, std::size_t count) const {
  offset = std::min(offset, size());
  count = std::min(count, size() - offset);
  if (!disk_) return {{reinterpret_cast<const char*>(owned_->data()) + offset, count}, owned_};
  std::shared_ptr<char[]> copy = std::make_unique_for_overwrite<char[]>(count);  // NOLINT(modernize-avoid-c-arrays)
  copy_from(*disk_, offset, count, copy.get());
  return {{copy.get(), count}, copy};
}

BytePiece FileBytes::read_lines(std::size_t offset, std::size_t count, std::size_t end) const {
  for (count = std::max<std::size_t>(count, 1); count < end - offset; count *= 2) {
    BytePiece piece = read(offset, count);
    // A line feed may follow a carriage return at the very end.
    if (piece.bytes.ends_with('\r')) piece.bytes.remove_suffix(1);
    piece.bytes = piece.bytes.substr(0, piece.bytes.find_last_of("\r\n") + 1);
    if (!piece.bytes.empty()) return piece;
  }
  return read(offset, end - offset);
}

std::vector<std::uint8_t> FileBytes::take(std::size_t offset) && {
  if (disk_) {
    std::vector<std::uint8_t> content(size() - offset);
    copy_from(*disk_, offset, content.size(), content.data());
    return content;
  }
  if (owned_.use_count() > 1) return {owned_->begin() + static_cast<std::ptrdiff_t>(offset), owned_->end()};
  owned_->erase(owned_->begin(), owned_->begin() + static_cast<std::ptrdiff_t>(offset));
  return std::move(*owned_);
}

void check_inflated_size(const std::string& file, std::uint64_t packed_bytes, std::uint64_t bytes) {
  if (bytes <= inflation_limit(packed_bytes)) return;
  throw InputError({file}, fmt::format("It is cut short, or it inflates past the limit of {} MiB and {} times its "
                                       "size. If it is sound, unpack it first.",
                                       max_inflated_bytes >> 20, max_inflation));
}

}  // namespace lamina::tables
