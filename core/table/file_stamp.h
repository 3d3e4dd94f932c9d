#pragma once

#include <sys/stat.h>

#include <string>

#include "base/error.h"

namespace lamina::tables {

/// The data can no longer be read, although it could at first. What was learnt from it so far is sound.
class DataLost : public RunError {
 public:
  DataLost(const std::string& file, const std::string& cause = "It has changed since the run began")
      : RunError("Cannot read '" + file + "': " + cause + ".") {}
};

/// A file's size and the time of its last write, as text that changes when the file is written to.
std::string size_and_write_time(const struct stat& status);

/// Notices that a plain file is written to or replaced. It notices nothing of a pipe or of a file that is not there.
class FileStamp {
 public:
  explicit FileStamp(std::string path);

  /// Throws `DataLost` unless the name still stands for the same content.
  void require_unchanged() const;
  /// The same for a file that is held open, and so keeps its content when another takes its name.
  void require_unwritten() const;

 private:
  struct State {
    std::string file, last_write;
  };
  static State state_of(const std::string& path);

  std::string path_;
  State first_;
};

}  // namespace lamina::tables
