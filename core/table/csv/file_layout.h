#pragma once

#include "table/csv/layout.h"
#include "table/file_bytes.h"

namespace lamina::tables {

/// The layout of a text file of any size, which is found from its two ends alone.
struct FileLayout : CsvLayout {
  /// Where the rows lie in the file.
  std::size_t body_begin = 0, body_end = 0;
  /// The two ends, to which the layout's views point.
  std::shared_ptr<const std::string> excerpt = {};
};

/// The text begins at `start`.
FileLayout find_file_layout(const FileBytes& file, std::size_t start, const ReadOptions& options);

}  // namespace lamina::tables
