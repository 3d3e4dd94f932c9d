#include "table/column_index.h"

#include "table/text.h"

namespace lamina::tables {

std::optional<int> ColumnIndex::find(const Value& name_or_position) {
  if (!name_or_position.is_text()) return find_column(table_, name_or_position);
  if (exact_.empty()) {
    for (int i = 0; i < std::ssize(table_.columns); ++i) exact_.emplace(table_.columns[i].name, i);
  }
  if (const auto found = exact_.find(name_or_position.text()); found != exact_.end()) return found->second;
  if (folded_.empty()) {
    for (int i = 0; i < std::ssize(table_.columns); ++i) {
      const auto [entry, is_new] = folded_.emplace(fold_name(table_.columns[i].name), i);
      if (!is_new) entry->second.reset();
    }
  }
  const auto found = folded_.find(fold_name(name_or_position.text()));
  return found == folded_.end() ? std::nullopt : found->second;
}

int ColumnIndex::require(const Value& name_or_position) {
  const std::optional<int> column = find(name_or_position);
  return column ? *column : require_column(table_, name_or_position);
}

}  // namespace lamina::tables
