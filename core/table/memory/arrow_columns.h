#pragma once

#include <memory>
#include <span>

#include "table/memory/arrow_abi.h"
#include "table/table.h"

namespace lamina::tables {

/// Some neighbouring elements of an Arrow array.
struct ArrowSlice {
  const ArrowArray* array;
  /// It is counted from the array's own offset.
  std::int64_t first;
  std::int64_t count;
  /// The array stays valid for as long as this lives.
  std::shared_ptr<const void> owner;
};

/// Sets the cells of one column of `table` to these slices, end to end. Floats in one slice without nulls are borrowed.
/// With `as_text`, dates and whole numbers are spelt out.
void read_arrow_column(Table& table, int column, const ArrowSchema& schema, std::span<const ArrowSlice> slices,
                       bool as_text);

/// Whether the element at this index, which is counted from the array's own offset, is null.
bool is_null_at(const ArrowArray& array, std::int64_t index);

}  // namespace lamina::tables
