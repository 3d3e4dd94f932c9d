#pragma once

// Numbers that lie so far from the rest that they are likely mistakes, or stand-ins for a missing value.

#include "prepare/preprocessing.h"
#include "table/table.h"

namespace lamina::tables {

/// Whether the number is further from the feature's training range than twice that range's width.
bool is_far_outside(const Feature& feature, double number);

/// Warns of the train file's numbers, in features and targets, that are far from nearly all others of their column.
/// `names_rows` says whether the rows of `table` are those of its file.
void warn_of_wild_values(const Table& table, const Preprocessing& fitted, bool names_rows);

}  // namespace lamina::tables
