#pragma once

#include "data/dataset.h"
#include "data/table.h"

namespace lamina::tables {

// A table here has been interpreted, and has its columns where the training table had them.

/// How dense targets are read.
inline ColumnType target_type(Task task) { return task == Task::regression ? ColumnType::number : ColumnType::boolean; }

/// The rows that have every target. Tells the user of the others.
Rows labelled_rows(const Table& table, const Preprocessing& preprocessing);

/// These rows as a model takes them: with targets and weights, if the table has those columns.
Part encode_rows(const Table& table, Rows rows, const Preprocessing& preprocessing, bool fp64);

}  // namespace lamina::tables
