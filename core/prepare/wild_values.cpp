#include "prepare/wild_values.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/parallel.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

constexpr std::int64_t rows_for_percentiles = 2048;
constexpr std::size_t least_sample = 20;
/// Valid counts and prices can lie some dozens of times the span of the other values away, so the limit is above that.
constexpr double wild_spans = 100;
constexpr std::size_t most_warnings = 5;

/// A warning, or nothing.
std::string wild_values_in(const Table& table, int index, bool names_rows) {
  const Column& column = table.columns[index];
  if (column.holds_bytes() || column.nonzeros) return "";
  std::vector<double> sample;
  const std::int64_t count = std::min(table.rows, rows_for_percentiles);
  for (std::int64_t i = 0; i < count; ++i) {
    if (const double number = column.number(i * table.rows / count); !std::isnan(number)) sample.push_back(number);
  }
  if (sample.size() < least_sample) return "";
  std::ranges::sort(sample);
  const std::size_t left_out = 1 + sample.size() / 100;
  const double low = sample[left_out];
  const double high = sample[sample.size() - 1 - left_out];
  if (low == high) return "";
  std::int64_t first = 0;
  std::int64_t wild = 0;
  column.for_each(table.rows, [&](std::int64_t row, double number) {
    if (std::max(low - number, number - high) > wild_spans * (high - low) && wild++ == 0) first = row;
  });
  if (wild == 0) return "";
  return fmt::format(
      "{} holds {:g}, but nearly all of its values lie from {:g} to {:g}{}. If that stands for a missing "
      "value, list it under data.missing.",
      names_rows ? table.place(first, index) : fmt::format("{}: Column {}", table.file, table.label(index)),
      column.number(first), low, high, names_rows ? " (" + counted(wild, "such row") + " in all)" : "");
}

}  // namespace

void warn_of_wild_values(const Table& table, const Preprocessing& fitted, bool names_rows) {
  std::vector<int> columns;
  for (std::size_t i = 0; i < fitted.target_columns.size(); ++i) {
    if (fitted.task_of(i) == Task::regression) columns.push_back(fitted.target_columns[i]);
  }
  for (const Feature& feature : fitted.features) {
    if (feature.type == ColumnType::number && std::ranges::count(fitted.target_columns, feature.column) == 0)
      columns.push_back(feature.column);
  }
  std::vector<std::string> warnings(columns.size());
  parallel_for(std::ssize(columns),
               [&](std::int64_t i) { warnings[i] = wild_values_in(table, columns[i], names_rows); });
  std::erase(warnings, "");
  for (std::size_t i = 0; i < std::min(warnings.size(), most_warnings); ++i) warn(warnings[i]);
  if (warnings.size() > most_warnings)
    warn(fmt::format("Such values stand in {} too.",
                     counted(std::ssize(warnings) - std::int64_t{most_warnings}, "other column")));
}

}  // namespace lamina::tables
