#include "base/new_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "base/descriptor.h"

namespace lamina {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t early_write_bytes = 1 << 20;

thread_local const ProtectedFiles* innermost = nullptr;

fs::path folder_of(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

/// A rename lasts only once its folder is synced. Some file systems cannot do that, which is no error.
void sync_folder_of(const fs::path& path) {
  const Descriptor folder(open(folder_of(path).c_str(), O_RDONLY | O_CLOEXEC));
  if (folder.number >= 0) fsync(folder.number);
}

/// Unlike `fs::canonical`, this also works where the last link points to a file that does not exist yet.
fs::path with_links_followed(fs::path path) {
  constexpr int most_links = 40;
  std::error_code no_link;
  for (int i = 0; i < most_links && fs::is_symlink(path, no_link); ++i) path = folder_of(path) / fs::read_symlink(path);
  return path;
}

/// The only way to give an open file a name without special rights.
std::string link_to(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

bool is_named(int descriptor, const fs::path& name) {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor, &opened) == 0 && lstat(name.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

/// A writer holds a lock on its partial file, and the kernel drops that lock however the writer ends.
bool remove_if_abandoned(const fs::path& partial) {
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  return file.number >= 0 && flock(file.number, LOCK_EX | LOCK_NB) == 0 && is_named(file.number, partial) &&
         unlink(partial.c_str()) == 0;
}

}  // namespace

NewFile::NewFile(fs::path path) : path_(std::move(path)) {
  ProtectedFiles::require_absent(path_);
  struct stat old {};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && (!S_ISREG(old.st_mode) || path_.parent_path() == "/dev" || path_.parent_path() == "/dev/fd")) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (descriptor_ < 0) fail_to_write(path_);
    return;
  }
  target_ = with_links_followed(path_);
  open_beside_target();
  if (!exists) return;
  // Only root may give a file away, but others may keep its group. Some file systems have neither owners nor modes.
  if (fchown(descriptor_, old.st_uid, old.st_gid) != 0) std::ignore = fchown(descriptor_, -1, old.st_gid);
  fchmod(descriptor_, old.st_mode & ACCESSPERMS);
}

NewFile::~NewFile() {
  if (!partial_.empty()) unlink(partial_.c_str());
  close(descriptor_);
}

/// `create(name)` returns false, with errno at EEXIST, where the name is taken.
template <class Create> void NewFile::claim_name(const Create& create) {
  // This length leaves room for the suffix within the 255 bytes of a name.
  constexpr std::size_t longest = 200;
  const std::string stem = target_.filename().string().substr(0, longest);
  for (int number = 0; partial_.empty();) {
    const fs::path name = folder_of(target_) / fmt::format(".{}.{}.partial", stem, number);
    if (create(name)) {
      partial_ = name;
    } else if (errno != EEXIST) {
      fail_to_write(path_);
    } else if (!remove_if_abandoned(name)) {
      ++number;
    }
  }
}

void NewFile::open_beside_target() {
  descriptor_ = open(folder_of(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, file_mode);
  if (descriptor_ >= 0 && access(link_to(descriptor_).c_str(), F_OK) == 0) {
    flock(descriptor_, LOCK_EX);
    return;
  }
  // NFS and some others lack O_TMPFILE. There a killed process leaves a partial file, which the next writer removes.
  claim_name([&](const fs::path& name) {
    // Another writer may take the file for abandoned in the moment before it is locked.
    do {
      if (descriptor_ >= 0) close(descriptor_);
      descriptor_ = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file_mode);
    } while (descriptor_ >= 0 && flock(descriptor_, LOCK_EX) == 0 && !is_named(descriptor_, name));
    return descriptor_ >= 0;
  });
}

void NewFile::append(std::string_view bytes) {
  if (!write_all(descriptor_, bytes)) {
    const int error = errno;
    if (!is_in_place() && ftruncate(descriptor_, size_) == 0) lseek(descriptor_, 0, SEEK_END);
    fail_to_write(path_, error);
  }
  // The disk starts on a large piece at once, so that `commit` has little left to wait for.
  if (bytes.size() >= early_write_bytes) sync_file_range(descriptor_, size_, std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
  size_ += std::ssize(bytes);
}

void NewFile::write_at(std::int64_t offset, std::string_view bytes) {
  if (offset == size_) return append(bytes);
  if (lseek(descriptor_, offset, SEEK_SET) < 0 || !write_all(descriptor_, bytes) || lseek(descriptor_, 0, SEEK_END) < 0)
    fail_to_write(path_);
  size_ = std::max(size_, offset + std::ssize(bytes));
}

void NewFile::sync() {
  if (!is_in_place() && fsync(descriptor_) != 0) fail_to_write(path_);
}

void NewFile::commit() {
  if (is_in_place()) return;
  sync();
  // `linkat` cannot replace a file, so an unnamed file first gets a temporary name, and is then renamed.
  claim_name([&](const fs::path& name) {
    return linkat(AT_FDCWD, link_to(descriptor_).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  });
  if (rename(partial_.c_str(), target_.c_str()) != 0) fail_to_write(path_);
  partial_.clear();
  sync_folder_of(target_);
}

ProtectedFiles::ProtectedFiles(std::vector<File> files)
    : files_(std::move(files)), outer_(std::exchange(innermost, this)) {}

ProtectedFiles::~ProtectedFiles() { innermost = outer_; }

void ProtectedFiles::require_absent(const fs::path& path) {
  std::error_code absent;
  // A terminal is both the input and the output, and loses nothing by it.
  if (fs::is_other(path, absent)) return;
  for (const ProtectedFiles* scope = innermost; scope != nullptr; scope = scope->outer_) {
    for (const File& file : scope->files_) {
      if (fs::equivalent(path, file.path, absent))
        throw InputError(fmt::format("Cannot write '{}': It is {}. Choose another name.", path.string(), file.role));
    }
  }
}

void check_output(const fs::path& file) {
  const auto refuse = [&](const std::string& cause) {
    throw InputError(fmt::format("Cannot write '{}': {}", file.string(), cause));
  };
  std::error_code absent;
  if (!fs::is_directory(folder_of(file), absent))
    refuse(fmt::format("There is no folder '{}'.", folder_of(file).string()));
  ProtectedFiles::require_absent(file);
  // A rename asks only for the folder's permission, so it would replace a file that its owner has locked.
  constexpr fs::perms writing = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  if (fs::is_regular_file(file, absent) && ((fs::status(file).permissions() & writing) == fs::perms::none ||
                                            (access(file.c_str(), W_OK) != 0 && errno == EACCES)))
    refuse("It is read-only. Choose another name, or remove it.");
}

}  // namespace lamina
