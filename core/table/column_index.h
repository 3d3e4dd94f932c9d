#pragma once

#include <optional>
#include <unordered_map>

#include "table/table.h"

namespace lamina::tables {

/// `find_column` and `require_column` for many names, in a time that does not grow with the table's width.
class ColumnIndex {
 public:
  /// The table must outlive it.
  explicit ColumnIndex(const Table& table) : table_(table) {}

  std::optional<int> find(const Value& name_or_position);
  int require(const Value& name_or_position);

 private:
  const Table& table_;
  /// Each is filled when it is first needed. A folded name that several columns share has no column.
  std::unordered_map<std::string, int> exact_;
  std::unordered_map<std::string, std::optional<int>> folded_;
};

}  // namespace lamina::tables
