#include "table/libsvm/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "table/cells.h"
#include "table/limits.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

struct Entry {
  std::int64_t index;
  double value;
};

/// One line: its labels, which a file to predict on may lack, then `index:value` with rising indices.
struct SparseRow {
  std::vector<double> labels;
  std::vector<Entry> entries;
  /// The first word that breaks the format.
  std::string_view fault;

  bool empty() const { return labels.empty() && entries.empty() && fault.empty(); }
};

std::optional<Entry> parse_entry(std::string_view word) {
  std::int64_t index = 0;
  const auto [end, status] = std::from_chars(word.data(), word.data() + word.size(), index);
  word.remove_prefix(end - word.data());
  if (status != std::errc() || index < 0 || !word.starts_with(':')) return std::nullopt;
  const auto value = parse_number(word.substr(1), '.');
  return value ? std::optional(Entry{index, *value}) : std::nullopt;
}

/// One number, or whole numbers with commas between them. Nothing for any other word.
std::vector<double> parse_labels(std::string_view word) {
  const bool is_list = word.find(',') != std::string_view::npos;
  std::vector<double> labels;
  for (std::size_t start = 0, end = 0; end < word.size(); start = end + 1) {
    end = std::min(word.find(',', start), word.size());
    const std::optional<double> label = parse_number(word.substr(start, end - start), '.');
    if (!label || (is_list && *label != std::floor(*label))) return {};
    labels.push_back(*label);
  }
  return labels;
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
      continue;
    }
    if (first) row.labels = parse_labels(word);
    if ((!first || row.labels.empty()) && !word.starts_with("qid:")) row.fault = word;
  }
  return row;
}

/// Whether dense rows would take much memory, and far more than the values that are given.
bool is_worth_keeping_sparse(std::int64_t cells, std::int64_t given) {
  return (cells > 1 << 25 && cells > 10 * given) || (cells > 1 << 22 && cells > 100 * given);
}

constexpr std::string_view label_prefix = "label_";

/// A file's content, column by column.
struct SparseFile {
  std::vector<std::int32_t> lines;
  /// Each row's first label, or NaN.
  std::vector<double> first_labels;
  /// Each label after the first, with its row.
  std::vector<std::pair<std::int32_t, double>> further_labels;
  std::unordered_map<std::int64_t, Nonzeros> features;
  std::int64_t lowest = 1, highest = 0, entries = 0;

  void add(const SparseRow& row, int line) {
    const auto number = static_cast<std::int32_t>(lines.size());
    lines.push_back(line);
    first_labels.push_back(row.labels.empty() ? NAN : row.labels.front());
    for (std::size_t i = 1; i < row.labels.size(); ++i) further_labels.emplace_back(number, row.labels[i]);
    for (const Entry& entry : row.entries) {
      Nonzeros& column = features[entry.index];
      column.rows.push_back(number);
      column.values.push_back(entry.value);
      lowest = std::min(lowest, entry.index);
      highest = std::max(highest, entry.index);
    }
    entries += std::ssize(row.entries);
  }
};

/// In a file without labels a blank line is a row of zeros, so the caller must know which kind it has.
bool has_unlabelled_row(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = trim(first_line(text));
    if (parse_entry(line.substr(0, line.find_first_of(" \t")))) return true;
    text.remove_prefix(first_line(text).size());
  }
  return false;
}

SparseFile parse(const std::string& file, std::string_view text, const ReadOptions& options) {
  const bool keeps_blanks = options.keeps_empty_rows && has_unlabelled_row(text);
  SparseFile content;
  for (int line = 1; !text.empty(); ++line) {
    const bool is_blank_row = keeps_blanks && trim(first_line(text)).empty() && !trim(text).empty();
    const SparseRow row = take_row(text);
    if (row.empty() && !is_blank_row) continue;
    if (!row.fault.empty()) {
      throw InputError({file, line},
                       fmt::format("{} breaks the LIBSVM format, which is a label or a list such as 1,4 and then "
                                   "INDEX:VALUE with rising indices. If this is a plain table, set data.format to csv.",
                                   in_quotes(row.fault)));
    }
    content.add(row, line);
    if (content.highest > max_sparse_index) {
      throw InputError({file, line},
                       fmt::format("Index {} is past the limit of {}.", content.highest, max_sparse_index));
    }
  }
  return content;
}

/// A column of 0 and 1 for each label, if a row has several or the training file had. Otherwise the one column `label`.
std::vector<Column> label_columns(const std::string& file, const SparseFile& content, const ReadOptions& options) {
  std::map<double, Rows> rows_of;
  for (const std::string_view name : options.known_names) {
    if (!name.starts_with(label_prefix)) continue;
    if (const auto label = parse_number(name.substr(label_prefix.size()), '.'); label && std::isfinite(*label))
      rows_of.try_emplace(*label);
  }
  if (rows_of.empty() && content.further_labels.empty())
    return {{"label", std::make_shared<const Numbers>(content.first_labels)}};
  for (std::size_t row = 0; row < content.lines.size(); ++row) {
    if (!std::isnan(content.first_labels[row])) rows_of[content.first_labels[row]].push_back(static_cast<int>(row));
  }
  for (const auto& [row, label] : content.further_labels) rows_of[label].push_back(row);
  check_size(file, static_cast<double>(content.lines.size()), static_cast<double>(rows_of.size()), sizeof(float));
  std::vector<Column> columns;
  for (const auto& [label, rows] : rows_of) {
    std::vector<float> flags(content.lines.size());
    for (const std::int64_t row : rows) flags[row] = 1;
    columns.push_back(
        {std::string(label_prefix) + number_text(label), std::make_shared<const Numbers>(std::move(flags))});
  }
  return columns;
}

void add_sparse_features(Table& table, SparseFile& content) {
  std::vector<std::int64_t> indices;
  for (const auto& [index, cells] : content.features) indices.push_back(index);
  std::ranges::sort(indices);
  const auto zero = std::make_shared<const Numbers>(std::vector{0.0});
  for (const std::int64_t index : indices) {
    table.columns.push_back({.name = std::to_string(index),
                             .numbers = zero,
                             .stride = 0,
                             .nonzeros = std::make_shared<const Nonzeros>(std::move(content.features[index]))});
  }
}

/// The labels and the features share one matrix. Checkpoints hold its checksum, so its layout must not change.
void add_dense_features(Table& table, const SparseFile& content) {
  const std::int64_t width = table.label_columns + content.highest - content.lowest + 1;
  check_size(table.file, static_cast<double>(table.rows), static_cast<double>(width), sizeof(double));
  std::vector<double> values(table.rows * width);
  for (int i = 0; i < table.label_columns; ++i)
    table.columns[i].for_each(table.rows,
                              [&](std::int64_t row, double label) { values[i * table.rows + row] = label; });
  for (const auto& [index, cells] : content.features) {
    double* column = values.data() + (table.label_columns + index - content.lowest) * table.rows;
    for (std::size_t i = 0; i < cells.rows.size(); ++i) column[cells.rows[i]] = cells.values[i];
  }
  for (std::int64_t index = content.lowest; index <= content.highest; ++index)
    table.columns.push_back({std::to_string(index)});
  const auto numbers = std::make_shared<const Numbers>(std::move(values));
  for (std::int64_t i = 0; i < width; ++i) table.columns[i] = {table.columns[i].name, numbers, i * table.rows};
}

}  // namespace

bool looks_like_libsvm(std::string_view text) {
  for (int line = 0; line < 100 && !text.empty(); ++line) {
    if (first_line(text).find(':') == std::string_view::npos) {
      text.remove_prefix(first_line(text).size());
      continue;
    }
    const SparseRow row = take_row(text);
    // "10:30" could be a time, also after the number "1,5", so a later line must decide.
    if (row.empty() || (row.labels.size() != 1 && row.entries.size() == 1 && row.fault.empty())) continue;
    if (row.labels.size() == 1 && parse_entry(row.fault) && !is_clock_time(row.fault)) return true;
    return row.entries.size() > 1 || (!row.labels.empty() && row.entries.size() == 1 && row.fault.empty());
  }
  return false;
}

Table read_libsvm(const std::string& file, std::string_view text, const ReadOptions& options) {
  SparseFile content = parse(file, text, options);
  Table table{.file = file,
              .rows = std::ssize(content.lines),
              .columns = label_columns(file, content, options),
              .has_header = true,
              .sparse = true,
              .lines = content.lines};
  table.label_columns = static_cast<int>(table.columns.size());
  const std::int64_t width = table.label_columns + content.highest - content.lowest + 1;
  if (width > max_columns || (options.keeps_sparse && is_worth_keeping_sparse(table.rows * width, content.entries))) {
    add_sparse_features(table, content);
  } else {
    add_dense_features(table, content);
  }
  return table;
}

}  // namespace lamina::tables
