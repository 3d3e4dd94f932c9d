#pragma once

// Numbers that lie so far from the rest that they are likely mistakes, or stand-ins for a missing value.

#include <algorithm>

#include "prepare/preprocessing.h"
#include "table/table.h"

namespace lamina::tables {

/// Whether the number is further from the feature's training range than twice that range's width.
inline bool is_far_outside(const Feature& feature, double number) {
  const double width = feature.high - feature.low;
  return feature.type == ColumnType::number && width > 0 &&
         std::max(feature.low - number, number - feature.high) > 2 * width;
}

/// Warns of the train file's numbers, in features and targets, that are far from nearly all others of their column.
/// `names_rows` says whether the rows of `table` are those of its file.
void warn_of_wild_values(const Table& table, const Preprocessing& fitted, bool names_rows);

}  // namespace lamina::tables
