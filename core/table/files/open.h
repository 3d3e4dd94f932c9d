#pragma once

// From a name in a config to a reader. Only this folder knows every format.

#include <memory>
#include <optional>

#include "table/file_bytes.h"
#include "table/reader.h"

namespace lamina::tables {

/// Whether a path names a file, and not standard input or a table in memory.
bool is_file_name(std::string_view path);

/// The content decides the format.
std::unique_ptr<TableReader> open_table(FileBytes file, const ReadOptions& options);

inline Table read_table(FileBytes file, const ReadOptions& options) {
  return open_table(std::move(file), options)->read();
}

/// The one file of a zip archive, the member that `file` names, a workbook's sheet, or the arrays of an .npz side by
/// side.
Table read_zip(const FileBytes& file, const ReadOptions& options);

/// If the path names a pipe, reads it into `memory`, from where a `TableInput` then takes it any number of times.
void keep_if_pipe(const Value& path, MemoryTables& memory);

/// What one path names: a file that has been opened or inflated, standard input, or a table in memory.
class TableInput {
 public:
  TableInput(const Value& path, const MemoryTables& memory);

  std::unique_ptr<TableReader> open(const ReadOptions& options) &&;

 private:
  std::optional<FileBytes> file_;
  std::shared_ptr<const TableSource> source_;
};

inline std::unique_ptr<TableReader> open_path(const Value& path, const ReadOptions& options) {
  return TableInput(path, options.memory).open(options);
}

}  // namespace lamina::tables
