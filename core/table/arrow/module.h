#pragma once

// The interface of the module that links Apache Arrow. It is opened when a Parquet or Arrow file is first met, so that
// no other run waits for Arrow's libraries. Its functions throw std::runtime_error with Arrow's own message.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "table/file_bytes.h"
#include "table/memory/arrow_abi.h"

namespace lamina::tables {

enum class ArrowFormat { parquet, ipc_file, ipc_stream };

/// The module links none of the core, so it calls `FileBytes::read` through this.
struct ArrowSource {
  std::size_t size;
  std::function<BytePiece(std::size_t offset, std::size_t count)> read;
};

class ArrowFile {
 public:
  virtual ~ArrowFile() = default;

  virtual std::int64_t rows() const = 0;
  virtual void export_schema(ArrowSchema& schema) const = 0;
  /// Returns false after the last batch. A Parquet file comes in batches of as many `rows` as the first call asks for.
  virtual bool export_next(std::int64_t rows, ArrowArray& batch) = 0;
};

/// A column to be written. It has texts, or else numbers. An empty text and NaN become null.
struct ColumnCells {
  std::string_view name;
  std::span<const std::string> texts;
  std::span<const double> numbers;
  /// If it is not empty, the texts are parsed as values of this Arrow type.
  std::string arrow_format;
};

class ParquetWriter {
 public:
  using Sink = std::function<void(std::string_view bytes)>;

  virtual ~ParquetWriter() = default;

  /// Each call must give the same columns.
  virtual void add(std::span<const ColumnCells> columns) = 0;
  virtual void finish() = 0;
};

class ArrowModule {
 public:
  virtual ~ArrowModule() = default;

  virtual std::unique_ptr<ArrowFile> open(ArrowFormat format, const ArrowSource& source, bool uses_threads) const = 0;
  virtual std::unique_ptr<ParquetWriter> parquet_writer(ParquetWriter::Sink sink) const = 0;
};

}  // namespace lamina::tables
