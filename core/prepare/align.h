#pragma once

// A table that is read after the training table must have its columns, and their meaning.

#include <vector>

#include "prepare/preprocessing.h"
#include "table/reader.h"

namespace lamina::tables {

/// For a file other than the training file, which is expected to have the training file's columns.
ReadOptions later_options(ReadOptions options, const Preprocessing& preprocessing);

/// Has a later file's cells of this training column read as written, since a double would blur a long code.
void keep_as_text(ReadOptions& options, const Preprocessing& preprocessing, int column);

/// For each column of the training table, its place in `raw`, or -1. Refuses a table that lacks one of `features`, or
/// with `labelled` a target.
std::vector<int> find_columns(const Table& raw, const Preprocessing& preprocessing,
                              const std::vector<Feature>& features, bool labelled);

/// Finds the training table's columns in `raw`, by name where both have a header and otherwise by position,
/// and returns them interpreted and in their old places. Those that are not needed stay empty.
Table align(const Table& raw, const Preprocessing& preprocessing, std::vector<Feature> features, bool labelled);

/// Counts, for the user, the cells that the training rows did not prepare the model for.
class Novelties {
 public:
  void add(const Table& aligned, std::span<const std::int64_t> rows, const Preprocessing& preprocessing);
  void report() const;

 private:
  struct Kind {
    /// Describes the first such row.
    std::string description;
    std::int64_t rows = 0;
  };
  enum Cause { missing, unknown, rare, causes };

  /// [feature][cause]. What is unknown is a category that the training file lacks, or a number far outside its range.
  std::vector<Kind> kinds_;
};

}  // namespace lamina::tables
