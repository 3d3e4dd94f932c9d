#include "data/fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/scaler.h"

namespace lamina::tables {
namespace {

constexpr double days_in_year = 365.2425;

std::vector<double> present_values(const Column& column, const Rows& rows) {
  std::vector<double> values(rows.size());
  double* next = values.data();
  column.for_each(rows, [&](std::int64_t, double value) {
    *next = value;
    next += std::isnan(value) ? 0 : 1;
  });
  values.resize(next - values.data());
  return values;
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

/// Each of these returns whether the column varies.
bool fit_numbers(Feature& feature, const Column& column, const Rows& rows, const Value& normalizer) {
  std::vector<double> values = present_values(column, rows);
  const bool varies = std::ranges::adjacent_find(values, std::not_equal_to()) != values.end();
  feature.flags_missing = values.size() < rows.size();
  feature.fill = mean_of(values);
  if (feature.type == ColumnType::date) {
    feature.periods = periods_of(values);
    feature.scaler = fit_scaler(resolve_normalizer("Standard"), values);
  } else if (feature.type == ColumnType::number) {
    feature.scaler = fit_scaler(normalizer, values);
  }
  return varies || (feature.flags_missing && !values.empty());
}

bool fit_categories(Feature& feature, const Words& words, const Rows& rows, std::size_t most) {
  std::vector<std::int64_t> counts(words.distinct.size());
  bool has_missing = false;
  for (const std::int64_t row : rows) {
    if (words.codes[row] >= 0) ++counts[words.codes[row]];
    has_missing |= words.codes[row] < 0;
  }
  std::vector<std::int32_t> kept(counts.size());
  std::iota(kept.begin(), kept.end(), 0);
  std::erase_if(kept, [&](std::int32_t code) { return counts[code] == 0; });
  const bool varies = kept.size() + (has_missing ? 1 : 0) > 1;
  std::ranges::stable_sort(kept, std::greater(), [&](std::int32_t code) { return counts[code]; });
  kept.resize(std::min(kept.size(), most));
  std::ranges::sort(kept);
  for (const std::int32_t code : kept) feature.categories.push_back(words.distinct[code]);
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

void fit_targets(Preprocessing& fitted, const Table& table, const Rows& rows, const Value& normalizer) {
  if (fitted.task == Task::classification) {
    fitted.class_counts.resize(fitted.classes.size());
    const Words& labels = *table.columns[fitted.target_columns.front()].words;
    for (const std::int64_t row : rows) ++fitted.class_counts[labels.codes[row]];
  }
  for (std::size_t i = 0; i < fitted.targets.size(); ++i) {
    std::vector<double> values = present_values(table.columns[fitted.target_columns[i]], rows);
    fitted.targets[i].mean = mean_of(values);
    fitted.targets[i].scaler = fit_scaler(normalizer, values);
  }
}

}  // namespace

Preprocessing fit_preprocessing(const Table& table, const Schema& schema, const Rows& rows, const Value& data,
                                const DataNeeds& needs) {
  const Value& normalizer = data.at("normalize");
  std::vector<Feature> features(schema.features.size());
  std::vector<char> is_useful(features.size());
  parallel_for_ordered(std::ssize(features), [&](std::int64_t i) {
    const ColumnUse& use = schema.uses[schema.features[i]];
    const Column& column = table.columns[schema.features[i]];
    Feature feature{schema.features[i], use.type};
    bool varies = true;
    if (use.type == ColumnType::category) {
      feature.as_index = needs.category_indices;
      varies = fit_categories(feature, *column.words, rows, data.at("max_categories").integer());
    } else if (column.holds_bytes() && use.required && !needs_fitting(normalizer)) {
      feature.scaler = fit_scaler(normalizer, {});
    } else {
      varies = fit_numbers(feature, column, rows, normalizer);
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
  fit_targets(fitted, table, rows, data.at("normalize_target"));
  return fitted;
}

}  // namespace lamina::tables
