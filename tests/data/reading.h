#pragma once

#include <algorithm>

#include "scratch.h"
#include "table/cells.h"
#include "table/files/open.h"

namespace lamina::tables {

inline Table read(const std::string& content, const ReadOptions& options = {}) {
  return read_table(FileBytes("f", std::vector<std::uint8_t>(content.begin(), content.end())), options);
}

inline std::string cell(const Table& table, std::int64_t row, std::size_t index) {
  const Column& column = table.columns[index];
  return column.words ? column.words->distinct[column.words->codes[row]] : number_text(column.number(row));
}

/// "name=cell|cell name=cell|cell".
inline std::string show(const Table& table) {
  std::string text;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    text += (i > 0 ? " " : "") + table.columns[i].name;
    for (std::int64_t row = 0; row < table.rows; ++row) text += (row > 0 ? "|" : "=") + cell(table, row, i);
  }
  return text;
}

inline std::string repeat(const std::string& text, std::int64_t times) {
  std::string result;
  for (std::int64_t i = 0; i < times; ++i) result += text;
  return result;
}

}  // namespace lamina::tables
