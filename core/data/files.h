#pragma once

#include <optional>
#include <vector>

#include "data/preprocessing.h"
#include "data/read/readers.h"

namespace lamina::tables {

/// One table's bytes: a file, or a file of inputs and one of targets.
struct TableFiles {
  std::optional<FileBytes> inputs;
  std::optional<FileBytes> targets;
};

/// Opens each path or `{inputs, targets}`, and inflates them all at once. A null value gives no files.
std::vector<TableFiles> open_files(const std::vector<Value>& named);

/// A file of targets becomes the last columns.
Table read_files(TableFiles files, const ReadOptions& options);

/// Reads a file other than the training file, expecting the training file's columns.
Table read_later_files(TableFiles files, ReadOptions options, const Preprocessing& preprocessing);

/// Finds the training table's columns in `raw`, by name where both have a header and otherwise by position,
/// and returns them interpreted and in their old places. Those that are not needed stay empty.
Table align(const Table& raw, const Preprocessing& preprocessing, std::vector<Feature> features, bool labelled);

/// Counts, for the user, the cells that the training rows did not prepare the model for.
void report_novelties(const Table& aligned, const Rows& rows, const Preprocessing& preprocessing);

}  // namespace lamina::tables
