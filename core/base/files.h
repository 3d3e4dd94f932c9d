#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/error.h"

namespace lamina {

/// The whole content of a file or a pipe. A failure is an InputError at `named_at`, the place that names the file.
std::string read_file(const std::filesystem::path& path, const Location& named_at = {});

/// All that is still to come from an open file or pipe.
std::string read_rest(int descriptor, const std::filesystem::path& path, const Location& named_at = {});

/// A `NewFile` whose content comes all at once.
void write_file(const std::filesystem::path& path, std::string_view content);

/// A file that grows at its end. A failure is a RunError.
class AppendFile {
 public:
  /// Creates the file if need be, and drops all but its first `keep` bytes.
  explicit AppendFile(std::filesystem::path path, std::int64_t keep = 0);
  ~AppendFile();
  AppendFile(const AppendFile&) = delete;
  AppendFile& operator=(const AppendFile&) = delete;

  void append(std::string_view bytes);
  /// Returns when all that was appended is on the disk.
  void sync();
  std::int64_t size() const { return size_; }

 private:
  std::filesystem::path path_;
  int descriptor_;
  std::int64_t size_;
};

}  // namespace lamina
