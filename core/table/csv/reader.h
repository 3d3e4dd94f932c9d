#pragma once

#include "table/file_bytes.h"
#include "table/reader.h"

namespace lamina::tables {

/// The text begins at `start`, which is after any byte-order mark.
std::unique_ptr<TableReader> open_csv(FileBytes file, std::size_t start, const ReadOptions& options);

}  // namespace lamina::tables
