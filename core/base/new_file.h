#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace lamina {

/// `write_file` for content that comes a piece at a time. Without `commit`, the older file stays as it was.
class NewFile {
 public:
  explicit NewFile(std::filesystem::path path);
  ~NewFile();
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;

  void append(std::string_view bytes);
  std::int64_t size() const { return size_; }
  void commit();

 private:
  std::filesystem::path path_;
  /// Both are empty for a device or a pipe.
  std::filesystem::path target_, partial_;
  int descriptor_;
  std::int64_t size_ = 0;
};

/// For a file that the user names: a folder that is not there is a wrong argument, and not a failure to write.
void require_folder_of(const std::filesystem::path& file);

}  // namespace lamina
