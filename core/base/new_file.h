#pragma once

// The one way in which Lamina makes a file.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace lamina {

/// Content that takes a file's place in one step, at `commit`. Until then the older file stays as it was, and the
/// content has no name, so neither an error nor a kill leaves anything behind. If several write at once, the last to
/// commit wins. The file keeps its mode, and a symbolic link keeps pointing to it.
///
/// A device or a pipe, such as /dev/stdout, is written in place. A failure is a RunError.
class NewFile {
 public:
  /// Throws an InputError for a file that is among the `ProtectedFiles`.
  explicit NewFile(std::filesystem::path path);
  ~NewFile();
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;

  /// This may also be called after `commit`. If it fails, the file is cut back to its size before the call.
  void append(std::string_view bytes);
  /// For a header that is completed last. A file that is written in place does not allow it.
  void write_at(std::int64_t offset, std::string_view bytes);
  std::int64_t size() const { return size_; }
  bool is_in_place() const { return target_.empty(); }
  void commit();
  /// Returns when all that was appended is on the disk.
  void sync();

 private:
  void open_beside_target();
  template <class Create> void claim_name(const Create& create);

  std::filesystem::path path_;
  /// The file to replace, with links followed.
  std::filesystem::path target_;
  /// The temporary name of the new content. It is empty while the content has none, and after `commit`.
  std::filesystem::path partial_;
  int descriptor_ = -1;
  std::int64_t size_ = 0;
};

/// While this lives, no NewFile of its thread replaces one of these files, under whatever name.
class ProtectedFiles {
 public:
  struct File {
    std::filesystem::path path;
    /// Follows "It is" in the error message, as in "the model file itself".
    std::string role;
  };

  explicit ProtectedFiles(std::vector<File> files);
  ~ProtectedFiles();
  ProtectedFiles(const ProtectedFiles&) = delete;
  ProtectedFiles& operator=(const ProtectedFiles&) = delete;

  /// Throws an InputError if the file is protected on this thread.
  static void require_absent(const std::filesystem::path& path);

 private:
  std::vector<File> files_;
  const ProtectedFiles* outer_;
};

/// Checks an output file that the user names, before the work begins. It throws an InputError if the folder is missing,
/// or if the file is read-only or protected.
void check_output(const std::filesystem::path& file);

}  // namespace lamina
