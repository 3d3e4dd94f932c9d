#include "prepare/fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/large_vector.h"
#include "base/log.h"
#include "prepare/column_types.h"
#include "table/cells.h"

namespace lamina::tables {
namespace {

std::vector<double> present_values(const Column& column, std::span<const std::int64_t> rows) {
  std::vector<double> values = large_vector<double>(rows.size());
  double* next = values.data();
  column.for_each(rows, [&](std::int64_t, double value) {
    *next = value;
    next += std::isnan(value) ? 0 : 1;
  });
  values.resize(next - values.data());
  return values;
}

/// The training rows' cells in one column.
struct Cells {
  Summary summary;
  /// All numbers, or a sample with the least and the greatest.
  std::vector<double> values = {};
  /// The number of zeros in a sparse column, which `values` leaves out.
  std::int64_t zeros = 0;
};

/// It takes time proportional to the number of cells that are not 0.
Cells sparse_cells_of(const Column& column, std::int64_t table_rows, const Rows& rows) {
  std::vector<double> stored;
  std::int64_t missing = 0;
  column.for_each_stored(table_rows, [&](std::int64_t row, double value) {
    if (std::ranges::binary_search(rows, row)) std::isnan(value) ? void(++missing) : stored.push_back(value);
  });
  Summary summary = Summary::of(stored, missing);
  const std::int64_t zeros = std::ssize(rows) - std::ssize(stored) - missing;
  summary.merge({.count = zeros, .low = 0, .high = 0});
  return {std::move(summary), std::move(stored), zeros};
}

Cells cells_of(const Table& table, int index, const Rows& rows, std::span<const Summary> whole) {
  const Column& column = table.columns[index];
  if (column.words && !whole.empty()) return {whole[index]};
  if (column.words) {
    Summary summary{.counts = std::vector<std::int64_t>(column.words->distinct.size())};
    for (const std::int64_t row : rows) summary.add_category(column.words->codes[row]);
    return {std::move(summary)};
  }
  if (column.nonzeros) return sparse_cells_of(column, table.rows, rows);
  std::vector<double> values = present_values(column, rows);
  Summary summary = whole.empty() ? Summary::of(values, std::ssize(rows) - std::ssize(values)) : whole[index];
  if (summary.count > std::ssize(values)) values.insert(values.end(), {summary.low, summary.high});
  return {std::move(summary), std::move(values)};
}

/// The day, the week and the year, where the dates are fine enough and span enough to show that cycle twice.
std::vector<double> periods_of(const std::vector<double>& days) {
  std::vector<double> periods;
  if (days.empty()) return periods;
  const auto [first, last] = std::ranges::minmax(days);
  for (const double period : {1.0, 7.0, days_in_year}) {
    const auto varies = [&](double day) { return std::abs(std::remainder(day - days[0], period)) > period / 100; };
    if (last - first >= 2 * period && std::ranges::any_of(days, varies)) periods.push_back(period);
  }
  return periods;
}

/// Whether the value looks like the rounding error of a difference that should be 0. That is tiny and has only a few
/// significant bits, unlike a measurement.
bool is_residue(double value) {
  int exponent = 0;
  // The margin is for a file that was written with 15 digits.
  return std::abs(value) < 1e-6 && std::abs(std::remainder(std::frexp(value, &exponent) * 0x1p16, 1)) < 1e-7;
}

/// Whether the values differ only in their last bits, as 0.3 and 0.1 + 0.2 do, or sums of floats that should be 1.
bool is_constant_but_for_rounding(const Cells& cells) {
  const double spread = cells.summary.high - cells.summary.low, size = std::abs(cells.summary.high);
  if (spread > 0 && std::ranges::all_of(cells.values, is_residue)) return true;
  // A float's rounding is wider, but leaves only a few different values, where a fine measurement has many.
  if (!(spread > 0 && spread < 0.5 && spread <= 1e-6 * size)) return false;
  if (spread <= 1e-13 * size) return true;
  std::set<double> distinct;
  for (std::size_t i = 0; i < cells.values.size() && distinct.size() <= 16; ++i) distinct.insert(cells.values[i]);
  return spread < 1e-3 && distinct.size() <= 16;
}

/// Returns whether the column varies, as `fit_categories` does.
bool fit_numbers(Feature& feature, Cells&& cells, const Normalizer& normalizer, const DataNeeds& needs) {
  auto& [summary, values, zeros] = cells;
  // A run that release 1.0.0 began has weights for such a column.
  if (feature.type == ColumnType::number && !needs.is_begun_by_1_0 && is_constant_but_for_rounding(cells)) {
    summary.high = summary.low;
    summary.squares = 0;
    values = {summary.low};
    zeros = 0;
  }
  feature.flags_missing = summary.missing > 0;
  feature.fill = summary.mean;
  if (feature.type == ColumnType::date) {
    feature.periods = periods_of(values);
    feature.scaler = Normalizer("Standard").fit(summary, values);
  } else if (feature.type == ColumnType::number) {
    feature.scaler = normalizer.fit(summary, values, zeros);
    // One wild value would spoil the mean.
    if (feature.scaler.curve == Scaler::Curve::smooth_clip) feature.fill = feature.scaler.offset;
  }
  if (summary.count > 0) std::tie(feature.low, feature.high) = std::pair(summary.low, summary.high);
  return summary.low < summary.high || (feature.flags_missing && summary.count > 0);
}

std::optional<std::vector<std::uint32_t>> rare_marks(const Words& words, std::span<const std::int32_t> kept) {
  constexpr std::size_t most_marks = 10'000;
  if (words.distinct.size() - kept.size() > most_marks) return std::nullopt;
  std::vector<std::uint32_t> marks;
  for (std::int32_t code = 0; code < std::ssize(words.distinct); ++code) {
    if (!std::ranges::binary_search(kept, code)) marks.push_back(rare_mark(words.distinct[code]));
  }
  std::ranges::sort(marks);
  return marks;
}

bool fit_categories(Feature& feature, const Words& words, const Summary& summary, std::size_t most) {
  const std::vector<std::int64_t>& counts = summary.counts;
  const bool has_missing = summary.missing > 0;
  std::vector<std::int32_t> kept(counts.size());
  std::iota(kept.begin(), kept.end(), 0);
  std::erase_if(kept, [&](std::int32_t code) { return counts[code] == 0; });
  const bool varies = kept.size() + (has_missing ? 1 : 0) > 1;
  std::ranges::stable_sort(kept, std::greater(), [&](std::int32_t code) { return counts[code]; });
  kept.resize(std::min(kept.size(), most));
  std::ranges::sort(kept);
  for (const std::int32_t code : kept) feature.categories.push_back(words.distinct[code]);
  feature.rare = rare_marks(words, kept);
  feature.flags_missing = has_missing && !feature.as_index;
  return varies;
}

bool needs_constant_columns(const std::vector<Feature>& features, const std::vector<char>& is_useful,
                            const std::vector<std::int64_t>& widths) {
  std::int64_t all = 0, useful = 0;
  for (std::size_t i = 0; i < features.size(); ++i) {
    all += features[i].width();
    useful += is_useful[i] != 0 ? features[i].width() : 0;
  }
  return std::ranges::count(widths, useful) == 0 && std::ranges::count(widths, all) > 0;
}

void check_domain(const Normalizer& normalizer, const Summary& summary, const Table& table, int column) {
  if (normalizer.type() != Normalizer::Type::log || summary.low >= 0) return;
  throw InputError({table.file}, fmt::format("Column {} holds {:g}, and the normalizer Log takes no value below 0.",
                                             table.label(column), summary.low));
}

void fit_target(Target& target, Cells&& cells, const Normalizer& normalizer, Task task, const Table& table,
                int column) {
  auto& [summary, values, zeros] = cells;
  check_domain(normalizer, summary, table, column);
  if (task == Task::regression && summary.low == summary.high) {
    warn(fmt::format("The target '{}' is {:g} in every training row, so there is nothing to learn about it.",
                     target.name, summary.low));
  }
  target.mean = summary.mean;
  target.scaler = normalizer.fit(summary, values, zeros);
}

/// A group is fitted on the rows that have all its targets, since only those train its losses.
void fit_group(Preprocessing& fitted, TargetGroup& group, const Table& table, const Schema& schema, Rows rows) {
  const auto columns = std::span(fitted.target_columns).subspan(group.first, group.count);
  for (const int column : columns)
    std::erase_if(rows, [&](std::int64_t row) { return is_missing_at(table.columns[column], row); });
  if (rows.empty()) {
    throw InputError({table.file}, fmt::format("No training row has a value in column {}{}.", table.label(columns[0]),
                                               group.count > 1 ? " and in the other targets of its loss" : ""));
  }
  if (!group.classes.empty()) {
    group.class_counts = cells_of(table, columns[0], rows, {}).summary.counts;
    return;
  }
  for (int i = group.first; i < group.first + group.count; ++i) {
    const int column = fitted.target_columns[i];
    fit_target(fitted.targets[i], cells_of(table, column, rows, {}), schema.target_normalizers[i], group.task, table,
               column);
  }
}

}  // namespace

Preprocessing fit_preprocessing(const Table& table, const Schema& schema, const Rows& rows,
                                const DataSettings& settings, const DataNeeds& needs, std::span<const Summary> whole) {
  const auto cells_in = [&](int column) { return cells_of(table, column, rows, whole); };
  const Normalizer& normalizer = settings.normalize.value();
  std::vector<Feature> features(schema.features.size());
  std::vector<char> is_useful(features.size());
  parallel_for_ordered(std::ssize(features), [&](std::int64_t i) {
    const ColumnUse& use = schema.uses[schema.features[i]];
    const Column& column = table.columns[schema.features[i]];
    Feature feature{schema.features[i], use.type};
    bool varies = true;
    if (use.type == ColumnType::category) {
      feature.as_index = needs.category_indices;
      varies =
          fit_categories(feature, *column.words, cells_in(feature.column).summary, settings.max_categories.value());
    } else if (column.holds_bytes() && use.required && !normalizer.needs_values()) {
      feature.scaler = normalizer.fit({}, {});
    } else {
      Cells cells = cells_in(feature.column);
      // Dates are always standardised, so one before 1970 suits any normalizer.
      if (use.type == ColumnType::number) check_domain(normalizer, cells.summary, table, feature.column);
      varies = fit_numbers(feature, std::move(cells), normalizer, needs);
    }
    is_useful[i] = varies || use.required ? 1 : 0;
    features[i] = std::move(feature);
  });
  const bool keeps_all = needs_constant_columns(features, is_useful, needs.input_widths);
  Preprocessing fitted = schema.unfitted;
  for (std::size_t i = 0; i < features.size(); ++i) {
    const ColumnType type = features[i].type;
    if (keeps_all || is_useful[i] != 0) {
      fitted.features.push_back(std::move(features[i]));
    } else if (type == ColumnType::number || type == ColumnType::boolean) {
      fitted.constant_columns.push_back(schema.features[i]);
    }
  }
  if (fitted.features.empty()) {
    throw InputError({table.file}, "No column is left to predict from: each is a target, ignored, an id or constant.");
  }
  for (TargetGroup& group : fitted.groups) fit_group(fitted, group, table, schema, rows);
  if (fitted.task == Task::several) return fitted;
  if (fitted.task == Task::classification) fitted.class_counts = cells_in(fitted.target_columns.front()).summary.counts;
  const Normalizer& of_targets = settings.normalize_target.value();
  for (std::size_t i = 0; i < fitted.targets.size(); ++i) {
    const int column = fitted.target_columns[i];
    fit_target(fitted.targets[i], cells_in(column), of_targets, fitted.task, table, column);
  }
  return fitted;
}

void share_inputs(Preprocessing& fitted, Preprocessing wider) {
  std::vector<const Feature*> by_column(fitted.columns.size());
  for (const Feature& feature : fitted.features) by_column[feature.column] = &feature;
  for (Feature& feature : wider.features) {
    const Feature* own = by_column[feature.column];
    if (own == nullptr) continue;
    feature.scaler = own->scaler;
    feature.fill = own->fill;
  }
  fitted.features = std::move(wider.features);
  fitted.constant_columns = std::move(wider.constant_columns);
}

}  // namespace lamina::tables
