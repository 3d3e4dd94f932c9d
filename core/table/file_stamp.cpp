#include "table/file_stamp.h"

#include <fmt/core.h>

namespace lamina::tables {

std::string size_and_write_time(const struct stat& status) {
  return fmt::format("{} {}.{:09}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

FileStamp::FileStamp(std::string path) : path_(std::move(path)), first_(state_of(path_)) {}

FileStamp::State FileStamp::state_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return {fmt::format("{} {}", status.st_dev, status.st_ino), size_and_write_time(status)};
}

void FileStamp::require_unchanged() const {
  const State now = state_of(path_);
  if (now.file != first_.file || now.last_write != first_.last_write) throw DataLost(path_);
}

void FileStamp::require_unwritten() const {
  const State now = state_of(path_);
  if (now.file == first_.file && now.last_write != first_.last_write) throw DataLost(path_);
}

}  // namespace lamina::tables
