#include "base/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/new_file.h"

namespace lamina {
namespace {

namespace fs = std::filesystem;

constexpr mode_t file_mode = 0666;

struct Descriptor {
  explicit Descriptor(int opened) : number(opened) {}
  ~Descriptor() {
    if (number >= 0) close(number);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number;
};

[[noreturn]] void fail_to_write(const fs::path& path, int error = errno) {
  throw RunError(fmt::format("Cannot write '{}': {}.", path.string(), std::strerror(error)));
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

/// A rename lasts only once its folder is synced. Some file systems cannot do that, which is no error.
void sync_folder_of(const fs::path& path) {
  const Descriptor folder(open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC));
  if (folder.number >= 0) fsync(folder.number);
}

}  // namespace

std::string read_file(const fs::path& path, const Location& named_at) {
  const auto fail = [&] {
    throw InputError(named_at, fmt::format("Cannot read '{}': {}.", path.string(), std::strerror(errno)));
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (file.number < 0 || fstat(file.number, &status) != 0) fail();
  // One byte more than a regular file holds, so that its end is seen without growing the buffer.
  std::string content(std::max<std::size_t>(status.st_size + 1, 4096), '\0');
  std::size_t filled = 0;
  while (true) {
    if (filled == content.size()) content.resize(2 * filled);
    const ssize_t count = read(file.number, content.data() + filled, content.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) filled += count;
  }
  content.resize(filled);
  return content;
}

NewFile::NewFile(fs::path path) : path_(std::move(path)) {
  struct stat status {};
  if (stat(path_.c_str(), &status) == 0 && (!S_ISREG(status.st_mode) || path_.parent_path() == "/dev")) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  } else {
    std::error_code not_a_link;
    target_ = fs::is_symlink(path_, not_a_link) ? fs::weakly_canonical(path_, not_a_link) : path_;
    partial_ = target_.string() + ".partial";
    descriptor_ = open(partial_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, file_mode);
  }
  if (descriptor_ < 0) fail_to_write(path_);
}

NewFile::~NewFile() {
  close(descriptor_);
  if (!partial_.empty()) unlink(partial_.c_str());
}

void NewFile::append(std::string_view bytes) {
  if (!write_all(descriptor_, bytes)) fail_to_write(path_);
  size_ += std::ssize(bytes);
}

void NewFile::commit() {
  if (partial_.empty()) return;
  if (fsync(descriptor_) != 0 || rename(partial_.c_str(), target_.c_str()) != 0) fail_to_write(path_);
  partial_.clear();
  sync_folder_of(target_);
}

void require_folder_of(const fs::path& file) {
  std::error_code unknown;
  if (!file.has_parent_path() || fs::is_directory(file.parent_path(), unknown)) return;
  throw InputError(
      fmt::format("Cannot write '{}': There is no folder '{}'.", file.string(), file.parent_path().string()));
}

void write_file(const fs::path& path, std::string_view content) {
  NewFile file(path);
  file.append(content);
  file.commit();
}

AppendFile::AppendFile(fs::path path, std::int64_t keep)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, file_mode)),
      size_(keep) {
  if (descriptor_ < 0) fail_to_write(path_);
  if (ftruncate(descriptor_, keep) != 0) {
    const int error = errno;
    close(descriptor_);
    fail_to_write(path_, error);
  }
}

AppendFile::~AppendFile() { close(descriptor_); }

void AppendFile::append(std::string_view bytes) {
  if (!write_all(descriptor_, bytes)) fail_to_write(path_);
  size_ += static_cast<std::int64_t>(bytes.size());
}

void AppendFile::sync() {
  if (fdatasync(descriptor_) != 0) fail_to_write(path_);
}

}  // namespace lamina
