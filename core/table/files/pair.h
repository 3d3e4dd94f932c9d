#pragma once

// A table is one source, or a source of inputs beside one of targets.

#include <optional>
#include <vector>

#include "table/files/open.h"

namespace lamina::tables {

struct TableFiles {
  std::optional<TableInput> inputs;
  std::optional<TableInput> targets;

  /// The targets become the last columns of each batch.
  std::unique_ptr<TableReader> open(const ReadOptions& options) &&;
};

/// Finds each path or `{inputs, targets}`, and inflates them all at once. A null value gives no files.
std::vector<TableFiles> open_files(const std::vector<Value>& named, const MemoryTables& memory);

/// Refuses a map that is not `{inputs, targets}`.
void check_pair(const Value& files);

/// How the second file of a pair is read.
ReadOptions options_for_targets(ReadOptions options);
void require_equal_rows(const Table& inputs, const Table& targets);
void append_targets(Table& table, const Table& targets);

}  // namespace lamina::tables
