#pragma once

#include <future>
#include <optional>
#include <span>
#include <string>

#include "arguments.h"
#include "base/new_file.h"
#include "base/value.h"
#include "table/arrow/module.h"
#include "table/csv/writer.h"

namespace lamina {

struct OutputColumn;

/// These two write to standard output.
void print(const std::string& text);
void print_json(const Value& value);

/// Columns that come in pieces, as CSV on standard output or in the file of --output. A name that ends in .parquet
/// makes that a Parquet file.
class TableOutput {
 public:
  explicit TableOutput(const Arguments& arguments);

  void add(std::span<const OutputColumn> columns);
  /// Only now is an older file replaced.
  void finish() &&;

 private:
  std::optional<std::string> path_;
  std::optional<NewFile> file_;
  std::unique_ptr<tables::ParquetWriter> parquet_;
  CsvWriter csv_;
  bool has_header_ = false;
  /// The last piece goes to the file while the next is being made.
  std::future<void> writing_;
};

/// The rows that are a command's result: a TableOutput, or with --json and no --output one JSON object.
class RowsOutput {
 public:
  explicit RowsOutput(const Arguments& arguments) : arguments_(arguments), table_(arguments) {}

  /// `is_whole` says that no other piece will come.
  void add(std::span<const OutputColumn> columns, bool is_whole);
  void finish() &&;

 private:
  const Arguments& arguments_;
  TableOutput table_;
  std::int64_t rows_ = 0;
  Value columns_;
};

}  // namespace lamina
