#include "series/intervals.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "series/layout.h"
#include "series/scores.h"

namespace lamina::series {
namespace {

/// A step's width is the size that this share of its errors stays below.
constexpr double width_share = 0.8;
constexpr int quantile_count = 201;
constexpr int usual_steps = 64;

/// [step][forecast]: the sizes of one column's errors. Later steps have fewer.
using Errors = std::vector<std::vector<double>>;

double interpolated(const std::vector<double>& sorted, double share) {
  const double place = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - static_cast<double>(below));
}

double width_of(std::vector<double> sizes) {
  std::ranges::sort(sizes);
  return interpolated(sizes, width_share);
}

/// For each column, the errors of forecasts from about `count` of a part's windows, as far as the part's rows reach.
std::vector<Errors> errors_in(const Part& part, Forecaster model, std::span<const std::string> per_target, int steps,
                              std::size_t count) {
  const std::size_t columns = model.preprocessing->target_columns.size();
  std::vector<Errors> errors(columns, Errors(steps));
  if (part.count() == 0) return errors;
  const SeriesPart& details = *details_of(part);
  const TargetRows& truth = details.rows->targets;
  const int horizon = window_of(*model.preprocessing)->horizon;
  std::vector<Forecast> forecasts;
  for (const std::int64_t place : spread_places(details.places, count)) {
    // The forecast may run as far as the part's later windows follow without a gap.
    auto last = std::ranges::lower_bound(details.places, place);
    while (last + 1 != details.places.end() && *last - place < steps && truth.history[last[1]] > last[1] - place)
      ++last;
    forecasts.push_back({place, static_cast<int>(std::min<std::int64_t>(*last - place + horizon, steps))});
  }
  model.rows = details.rows;
  run_closed_loop({&model, 1}, per_target, forecasts);
  const std::size_t each = outputs_for_each(per_target), central = central_output(per_target);
  for (const Forecast& forecast : forecasts) {
    for (std::size_t i = 0; i < forecast.steps * columns; ++i) {
      const double miss = forecast.values[i * each + central] - truth.values()[forecast.place * columns + i];
      const double size = std::abs(miss) / forecast.units[i % columns];
      if (size < 1e100) errors[i % columns][i / columns].push_back(size);
    }
  }
  return errors;
}

/// Isotonic regression: the nearest sequence that never falls. Neighbours that fall are replaced by their mean.
std::vector<double> never_falling(const std::vector<double>& values) {
  std::vector<std::pair<double, int>> blocks;
  for (const double value : values) {
    std::pair block{value, 1};
    for (; !blocks.empty() && blocks.back().first / blocks.back().second > block.first / block.second;
         blocks.pop_back())
      block = {block.first + blocks.back().first, block.second + blocks.back().second};
    blocks.push_back(block);
  }
  std::vector<double> result;
  for (const auto& [sum, count] : blocks) result.insert(result.end(), count, sum / count);
  return result;
}

/// The errors of all steps that have a width, each divided by that width.
std::vector<double> pooled(const Errors& errors, const std::vector<double>& widths) {
  std::vector<double> all;
  for (std::size_t step = 0; step < widths.size(); ++step) {
    for (const double size : errors[step]) all.push_back(size / widths[step]);
  }
  return all;
}

/// A model does better on the rows that it has trained on. So those give only the growth from step to step, and yield
/// to the held-out errors wherever there are many.
std::vector<double> widths_of(const Errors& trained, const Errors& held_out) {
  constexpr double tiny = 1e-9, errors_for_level = 20, errors_for_step = 100;
  std::vector<double> widths;
  for (const std::vector<double>& sizes : trained) {
    if (sizes.empty() || 4 * sizes.size() < trained.front().size()) break;
    widths.push_back(std::max(width_of(sizes), tiny));
  }
  widths = never_falling(widths);
  const std::vector<double> ratios = pooled(held_out, widths);
  if (ratios.empty()) return widths;
  // Forecasts from neighbouring rows, and the steps of one forecast, share much of their error.
  const double evidence = static_cast<double>(held_out.front().size()) + std::sqrt(ratios.size());
  const double ratio = std::lerp(1, width_of(ratios), evidence / (evidence + errors_for_level));
  for (std::size_t step = 0; step < widths.size(); ++step) {
    widths[step] *= ratio;
    if (held_out[step].empty()) continue;
    const auto count = static_cast<double>(held_out[step].size());
    widths[step] = std::max(std::lerp(widths[step], width_of(held_out[step]), count / (count + errors_for_step)), tiny);
  }
  return never_falling(widths);
}

/// The size that this share of standard normal values stays below.
double normal_bound(double share) {
  double low = 0, high = 4;
  while (high - low > 1e-9) (std::erf((low + high) / 2 / std::numbers::sqrt2) < share ? low : high) = (low + high) / 2;
  return low;
}

}  // namespace

ErrorProfile::ErrorProfile(std::size_t columns) {
  // The unit is the mean absolute step, which for normal steps is sqrt(2 / pi) standard deviations.
  Column walk{{normal_bound(width_share) * std::sqrt(std::numbers::pi / 2)}, {}};
  for (int i = 0; i < quantile_count; ++i)
    walk.quantiles.push_back(normal_bound(i / (quantile_count - 1.0)) / normal_bound(width_share));
  columns_.assign(columns, walk);
}

ErrorProfile::ErrorProfile(const Value& stored, std::size_t columns) {
  const auto require = [&](bool holds) {
    if (!holds) throw InputError(stored.location, "The model is damaged: the errors of its forecasts are not valid.");
  };
  const auto rising = [&](const Value& list) {
    std::vector<double> numbers;
    for (const Value& item : list.items()) numbers.push_back(item.number());
    require(!numbers.empty() && numbers.front() >= 0 && std::ranges::is_sorted(numbers));
    return numbers;
  };
  for (const Value& column : stored.items()) {
    columns_.push_back({rising(column.at("widths")), rising(column.at("quantiles"))});
    require(columns_.back().widths.front() > 0);
  }
  require(columns_.size() == columns);
}

ErrorProfile::ErrorProfile(const Forecaster& model, std::span<const std::string> per_target, const Dataset& data)
    : ErrorProfile(data.preprocessing.target_columns.size()) {
  constexpr std::size_t training_forecasts = 400, most_errors = 100'000, many_errors = 500;
  const int steps = std::max(window_of(data.preprocessing)->horizon, usual_steps);
  const std::size_t most = 50 + most_errors / steps;
  const auto trained = errors_in(data.train, model, per_target, steps, std::min(training_forecasts, most));
  const auto held_out = errors_in(data.validation, model, per_target, steps, most);
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    const std::vector<double> widths = widths_of(trained[column], held_out[column]);
    if (widths.empty()) continue;
    columns_[column].widths = widths;
    std::vector<double> sizes = pooled(held_out[column], widths);
    if (sizes.size() < many_errors) sizes = pooled(trained[column], widths);
    std::ranges::sort(sizes);
    const double width = interpolated(sizes, width_share);
    for (int i = 0; width > 0 && sizes.size() >= quantile_count && i < quantile_count; ++i)
      columns_[column].quantiles[i] = interpolated(sizes, i / (quantile_count - 1.0)) / width;
  }
}

Value ErrorProfile::stored() const {
  Value all = Value::list();
  for (const auto& [widths, quantiles] : columns_) {
    all.push_back(Value::map({{"widths", value_list(widths)}, {"quantiles", value_list(quantiles)}}));
  }
  return all;
}

double ErrorProfile::bound(std::size_t column, int step, double share) const {
  return width(column, step) * interpolated(columns_[column].quantiles, share);
}

double ErrorProfile::width(std::size_t column, int step) const {
  const std::vector<double>& widths = columns_[column].widths;
  const auto count = static_cast<int>(widths.size());
  if (step < count) return widths[step];
  const int half = count / 2;
  const double power =
      count < 4 ? 0.5 : std::log(widths.back() / widths[half - 1]) / std::log(static_cast<double>(count) / half);
  return widths.back() * std::pow((step + 1.0) / count, std::min(power, 1.0));
}

}  // namespace lamina::series
