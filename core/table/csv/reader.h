#pragma once

#include "table/file_bytes.h"
#include "table/reader.h"

namespace lamina::tables {

/// `text` is the content of `file` after any byte-order mark.
std::unique_ptr<TableReader> open_csv(FileBytes file, std::string_view text, const ReadOptions& options);

}  // namespace lamina::tables
