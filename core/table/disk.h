#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "base/error.h"

namespace lamina::tables {

/// A file that any thread may read at any offset. It is not mapped, so what was read takes none of the process's
/// memory.
class DiskFile {
 public:
  explicit DiskFile(std::string path, const Location& named_at = {});
  ~DiskFile();
  DiskFile(const DiskFile&) = delete;
  DiskFile& operator=(const DiskFile&) = delete;

  const std::string& name() const { return name_; }
  std::int64_t size() const { return size_; }
  /// Differs after any change, even by a copy that keeps the size and the time. A new link changes it too.
  const std::string& stamp() const { return stamp_; }

  /// Throws a RunError if the bytes are no longer there.
  void read(std::int64_t offset, std::int64_t bytes, void* into) const;
  /// As many of the bytes as the file has.
  std::string text(std::int64_t offset, std::int64_t bytes) const;
  /// Throws a RunError if the file has been written to since it was opened.
  void require_unchanged() const;

 private:
  std::string name_;
  /// -1 once the process has many files open. The file is then opened for each reading.
  int descriptor_;
  std::int64_t size_ = 0;
  std::string last_write_, stamp_;
};

/// Where converted tables and scratch files go. It is made if need be.
std::filesystem::path data_cache_folder();

/// An unlinked file in `data_cache_folder`, so that it is removed even if the process is killed.
class ScratchFile {
 public:
  ScratchFile();
  ~ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  std::int64_t size() const { return size_ + std::ssize(pending_); }
  void append(const void* bytes, std::int64_t count);
  /// Must come between `append` and any reading.
  void flush();

  void read(std::int64_t offset, std::int64_t bytes, void* into) const;
  /// Maps the file for a search, which touches few pages. The file must not be empty.
  std::shared_ptr<const void> map() const;

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path folder_;
  int descriptor_;
  std::int64_t size_ = 0;
  std::string pending_;
};

}  // namespace lamina::tables
