#include "table/libsvm/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>

#include "table/cells.h"
#include "table/limits.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

struct Entry {
  std::int64_t index;
  double value;
};

/// One line: a label, which a file to predict on may lack, then `index:value` with rising indices.
struct SparseRow {
  std::optional<double> label;
  std::vector<Entry> entries;
  /// The first word that breaks the format.
  std::string_view fault;

  bool empty() const { return !label && entries.empty() && fault.empty(); }
};

std::optional<Entry> parse_entry(std::string_view word) {
  std::int64_t index = 0;
  const auto [end, status] = std::from_chars(word.data(), word.data() + word.size(), index);
  word.remove_prefix(end - word.data());
  if (status != std::errc() || index < 0 || !word.starts_with(':')) return std::nullopt;
  const auto value = parse_number(word.substr(1), '.');
  return value ? std::optional(Entry{index, *value}) : std::nullopt;
}

/// Reads the first line of `text`, and removes it.
SparseRow take_row(std::string_view& text) {
  const std::string_view whole = first_line(text);
  text.remove_prefix(whole.size());
  std::string_view line = trim(whole.substr(0, whole.find('#')));
  SparseRow row;
  for (bool first = true; !line.empty() && row.fault.empty(); first = false) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    line = trim(line.substr(word.size()));
    const auto entry = parse_entry(word);
    if (entry && (row.entries.empty() || entry->index > row.entries.back().index)) {
      row.entries.push_back(*entry);
    } else if (first && word.find(',') == std::string_view::npos && parse_number(word, '.')) {
      row.label = parse_number(word, '.');
    } else if (!word.starts_with("qid:")) {
      row.fault = word;
    }
  }
  return row;
}

}  // namespace

bool looks_like_libsvm(std::string_view text) {
  for (int line = 0; line < 100 && !text.empty(); ++line) {
    if (first_line(text).find(':') == std::string_view::npos) {
      text.remove_prefix(first_line(text).size());
      continue;
    }
    const SparseRow row = take_row(text);
    if (!row.empty()) return row.entries.size() > 1 || (row.label && row.entries.size() == 1 && row.fault.empty());
  }
  return false;
}

Table read_libsvm(const std::string& file, std::string_view text) {
  Table table{.file = file, .has_header = true, .sparse = true, .label_columns = 1};
  std::vector<SparseRow> rows;
  std::int64_t lowest = 1;
  std::int64_t highest = 0;
  for (int line = 1; !text.empty(); ++line) {
    SparseRow row = take_row(text);
    if (row.empty()) continue;
    if (!row.fault.empty()) {
      throw InputError({file, line},
                       fmt::format("{} breaks the LIBSVM format, which is one label and then INDEX:VALUE "
                                   "with rising indices. If this is a plain table, set data.format to csv.",
                                   in_quotes(row.fault)));
    }
    if (!row.entries.empty()) {
      lowest = std::min(lowest, row.entries.front().index);
      highest = std::max(highest, row.entries.back().index);
    }
    if (highest >= max_columns) {
      throw InputError({file, line}, fmt::format("Index {} is past the limit of {} columns.", highest, max_columns));
    }
    rows.push_back(std::move(row));
    table.lines.push_back(line);
  }
  table.rows = std::ssize(rows);
  const std::int64_t width = highest - lowest + 2;
  check_size(file, static_cast<double>(table.rows), static_cast<double>(width), sizeof(double));
  std::vector<double> values(table.rows * width);
  for (std::int64_t i = 0; i < table.rows; ++i) {
    values[i] = rows[i].label.value_or(std::numeric_limits<double>::quiet_NaN());
    for (const Entry& entry : rows[i].entries) values[(entry.index - lowest + 1) * table.rows + i] = entry.value;
  }
  const auto numbers = std::make_shared<const Numbers>(std::move(values));
  for (std::int64_t i = 0; i < width; ++i) {
    table.columns.push_back({i == 0 ? "label" : std::to_string(lowest + i - 1), numbers, i * table.rows});
  }
  return table;
}

}  // namespace lamina::tables
