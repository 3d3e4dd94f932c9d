#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/new_file.h"

namespace lamina {

/// The whole content of a file or a pipe. A failure is an InputError at `named_at`, the place that names the file.
std::string read_file(const std::filesystem::path& path, const Location& named_at = {});

/// All that is still to come from an open file or pipe.
std::string read_rest(int descriptor, const std::filesystem::path& path, const Location& named_at = {});

/// A `NewFile` whose content comes all at once.
void write_file(const std::filesystem::path& path, std::string_view content);

/// A log file. The first `append` replaces any older file, as `NewFile::commit` does. An append that fails leaves no
/// part of itself behind.
class AppendFile {
 public:
  explicit AppendFile(std::filesystem::path path) : file_(std::move(path)) {}

  void append(std::string_view bytes);
  void sync() { file_.sync(); }

 private:
  NewFile file_;
  bool is_committed_ = false;
};

}  // namespace lamina
