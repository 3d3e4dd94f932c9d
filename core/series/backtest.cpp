#include "series/backtest.h"

#include <algorithm>
#include <set>

#include "series/scores.h"

namespace lamina::series {
namespace {

/// Steps cannot run in parallel, so a longer forecast starts again from the true values after this many.
constexpr std::int64_t most_steps = 1000;
constexpr std::size_t most_examples = 6;
constexpr std::int64_t most_plotted_steps = 150;

std::vector<Forecast> forecasts_over(const SeriesPart& part, int horizon) {
  const std::vector<std::int64_t>& history = part.rows->targets.history;
  const std::int64_t longest = (most_steps + horizon - 1) / horizon * horizon;
  std::vector<Forecast> forecasts;
  for (auto place = part.places.begin(); place != part.places.end();) {
    const std::int64_t first = *place;
    while (place != part.places.end() && history[*place] > *place - first) ++place;
    const std::int64_t end = place[-1] + horizon;
    for (std::int64_t start = first; start < end; start += longest)
      forecasts.push_back({start, static_cast<int>(std::min(longest, end - start))});
  }
  return forecasts;
}

ForecastExample example_of(const Forecast& forecast, std::size_t column, const Forecaster& model,
                           std::span<const std::string> per_target, const ErrorProfile& errors) {
  const Preprocessing& preprocessing = *model.preprocessing;
  const Window& window = *window_of(preprocessing);
  const EncodedRows& rows = *model.rows;
  const std::int64_t steps = std::min<std::int64_t>(forecast.steps, most_plotted_steps);
  const std::int64_t past = std::min({std::max({2 * steps, std::int64_t{2} * window.season, std::int64_t{24}}),
                                      2 * most_plotted_steps, rows.targets.history[forecast.place]});
  ForecastExample example{
      rows.names[rows.series_at(forecast.place)], preprocessing.columns[preprocessing.target_columns[column]], {}, {}};
  for (std::int64_t place = forecast.place - past; place < forecast.place + steps; ++place) {
    example.times.push_back(rows.times[place]);
    example.actual.push_back(rows.targets.at(place, column));
  }
  const std::size_t each = outputs_for_each(per_target);
  for (int step = 0; step < steps; ++step) {
    const double value = forecast.values[(step * rows.targets.columns + column) * each + central_output(per_target)];
    const double reach = forecast.units[column] * errors.bound(column, step, 0.8);
    example.forecast.push_back(value);
    example.lower.push_back(forecast.lower_bound(column, value, reach));
    example.upper.push_back(value + reach);
    example.seasonal.push_back(seasonal_naive(rows.targets, window.season, forecast.place, step, column));
  }
  return example;
}

}  // namespace

Backtest score_closed_loop(Forecaster model, std::span<const std::string> per_target, const Part& part,
                           const ErrorProfile& errors) {
  const SeriesPart& details = *details_of(part);
  const TargetRows& truth = details.rows->targets;
  model.rows = details.rows;
  std::vector<Forecast> forecasts = forecasts_over(details, window_of(*model.preprocessing)->horizon);
  run_closed_loop({&model, 1}, per_target, forecasts);

  auto scored = std::make_shared<SeriesPart>();
  scored->rows = details.rows;
  scored->scales = details.scales;
  Part actual;
  std::vector<double> values;
  std::vector<const Forecast*> first_of_series;
  std::set<std::size_t> series;
  int steps = 0;
  for (const Forecast& forecast : forecasts) {
    values.insert(values.end(), forecast.values.begin(), forecast.values.end());
    const double* first = truth.values().data() + forecast.place * truth.columns;
    actual.truth.insert(actual.truth.end(), first, first + forecast.steps * truth.columns);
    for (int step = 0; step < forecast.steps; ++step) scored->places.push_back(forecast.place + step);
    if (series.insert(details.rows->series_at(forecast.place)).second) first_of_series.push_back(&forecast);
    steps = std::max(steps, forecast.steps);
  }
  actual.details = scored;
  Backtest result{decoded_metrics(values, per_target, actual, single_step(*model.preprocessing)), {}};
  result.metrics.set("steps", steps);
  result.metrics.set("series", std::ssize(series));
  result.metrics.set("rows", std::ssize(scored->places));

  const std::size_t columns = std::min(truth.columns, most_examples);
  const std::size_t shown = std::min(series.size(), most_examples / columns);
  for (std::size_t i = 0; i < shown * columns; ++i) {
    const Forecast& forecast = *first_of_series[i / columns * series.size() / shown];
    result.examples.push_back(example_of(forecast, i % columns, model, per_target, errors));
  }
  return result;
}

}  // namespace lamina::series
