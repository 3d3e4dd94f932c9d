#pragma once

// Parquet and Arrow files.

#include <optional>

#include "table/arrow/module.h"
#include "table/file_bytes.h"
#include "table/reader.h"

namespace lamina::tables {

/// Recognises the format by the first and the last bytes of the file.
std::optional<ArrowFormat> arrow_format_of(const FileBytes& file);

std::unique_ptr<TableReader> open_arrow_file(FileBytes file, ArrowFormat format, const ReadOptions& options);

/// `file` names the output in the error of a build without Apache Arrow.
std::unique_ptr<ParquetWriter> parquet_writer(const std::string& file, ParquetWriter::Sink sink);

}  // namespace lamina::tables
