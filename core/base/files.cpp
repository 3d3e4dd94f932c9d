#include "base/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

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

void write_file(const fs::path& path, std::string_view content) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && (!S_ISREG(status.st_mode) || path.parent_path() == "/dev")) {
    const Descriptor device(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (device.number < 0 || !write_all(device.number, content)) fail_to_write(path);
    return;
  }
  std::error_code not_a_link;
  const fs::path target = fs::is_symlink(path, not_a_link) ? fs::weakly_canonical(path, not_a_link) : path;
  const fs::path partial = target.string() + ".partial";
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, file_mode));
  if (file.number < 0) fail_to_write(path);
  if (!write_all(file.number, content) || fsync(file.number) != 0 || rename(partial.c_str(), target.c_str()) != 0) {
    const int error = errno;
    unlink(partial.c_str());
    fail_to_write(path, error);
  }
  sync_folder_of(target);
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
