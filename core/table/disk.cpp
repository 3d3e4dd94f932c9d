#include "table/disk.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/descriptor.h"
#include "base/machine.h"
#include "table/file_stamp.h"

namespace lamina::tables {
namespace {

constexpr std::size_t write_bytes = 1 << 18;

/// Leaves errno at 0 where the file ends too soon.
bool read_at(int descriptor, std::int64_t offset, std::int64_t bytes, void* into) {
  for (std::int64_t done = 0; done < bytes;) {
    errno = 0;
    const ssize_t count = pread(descriptor, static_cast<char*>(into) + done, bytes - done, offset + done);
    if (count <= 0 && errno != EINTR) return false;
    done += std::max<ssize_t>(count, 0);
  }
  return true;
}

/// Open files may take half of the process's limit, so that many shards leave descriptors for other uses.
bool has_room_for(int descriptor) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(descriptor) < limit.rlim_cur / 2;
}

}  // namespace

DiskFile::DiskFile(std::string path, const Location& named_at)
    : name_(std::move(path)), descriptor_(open(name_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) throw InputError(named_at, fmt::format("Cannot read '{}': {}.", name_, std::strerror(errno)));
  struct stat status {};
  fstat(descriptor_, &status);
  size_ = status.st_size;
  last_write_ = size_and_write_time(status);
  stamp_ = fmt::format("{} {}.{:09}", last_write_, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  if (has_room_for(descriptor_)) return;
  close(descriptor_);
  descriptor_ = -1;
}

DiskFile::~DiskFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void DiskFile::read(std::int64_t offset, std::int64_t bytes, void* into) const {
  const int descriptor = descriptor_ >= 0 ? descriptor_ : open(name_.c_str(), O_RDONLY | O_CLOEXEC);
  const bool succeeded = descriptor >= 0 && read_at(descriptor, offset, bytes, into);
  const int error = errno;
  if (descriptor != descriptor_) close(descriptor);
  if (succeeded) return;
  throw error == 0 ? DataLost(name_) : DataLost(name_, std::strerror(error));
}

std::string DiskFile::text(std::int64_t offset, std::int64_t bytes) const {
  std::string content(std::clamp<std::int64_t>(size_ - offset, 0, bytes), '\0');
  read(offset, std::ssize(content), content.data());
  return content;
}

void DiskFile::require_unchanged() const {
  struct stat status {};
  const int failed = descriptor_ >= 0 ? fstat(descriptor_, &status) : stat(name_.c_str(), &status);
  if (failed == 0 && size_and_write_time(status) == last_write_) return;
  throw DataLost(name_);
}

std::filesystem::path data_cache_folder() {
  const std::filesystem::path cache = cache_folder();
  std::error_code error;
  if (!cache.empty()) std::filesystem::create_directories(cache / "data", error);
  if (!cache.empty() && !error) return cache / "data";
  throw RunError(
      fmt::format("Streaming needs a folder for its own files{}. Set LAMINA_CACHE to a writable folder.",
                  error ? fmt::format(", and cannot make one in '{}': {}", cache.string(), error.message()) : ""));
}

ScratchFile::ScratchFile() : folder_(data_cache_folder()) {
  std::string name = folder_ / "scratch-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) fail();
  unlink(name.c_str());
}

ScratchFile::~ScratchFile() { close(descriptor_); }

void ScratchFile::fail() const {
  throw RunError(fmt::format("Cannot use a scratch file in '{}': {}. LAMINA_CACHE can name another folder.",
                             folder_.string(), std::strerror(errno)));
}

void ScratchFile::append(const void* bytes, std::int64_t count) {
  pending_.append(static_cast<const char*>(bytes), count);
  if (pending_.size() >= write_bytes) flush();
}

void ScratchFile::flush() {
  if (!write_all(descriptor_, pending_)) fail();
  size_ += std::ssize(pending_);
  pending_.clear();
}

void ScratchFile::read(std::int64_t offset, std::int64_t bytes, void* into) const {
  if (!read_at(descriptor_, offset, bytes, into)) fail();
}

std::shared_ptr<const void> ScratchFile::map() const {
  void* address = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (address == MAP_FAILED) fail();
  return {address, [size = size_](void* mapping) { munmap(mapping, size); }};
}

}  // namespace lamina::tables
