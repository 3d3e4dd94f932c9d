#include "series/windows.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "prepare/encode.h"
#include "series/autoregression.h"

namespace lamina::series {
namespace {

using namespace tables;

/// The first target's place in each window whose targets all lie in `rows`.
std::vector<std::int64_t> places_within(const Table& table, const Timeline& timeline, const Window& window,
                                        const Rows& rows) {
  std::vector<bool> is_inside(table.rows);
  for (const std::int64_t row : rows) is_inside[row] = true;
  std::vector<std::int64_t> places;
  const int history = std::max(window.lags, timeline.least_history);
  std::int64_t run = 0;
  for (std::int64_t last = 0; last < std::ssize(timeline.rows); ++last) {
    run = is_inside[timeline.rows[last]] ? run + 1 : 0;
    if (run >= window.horizon && timeline.history[last] + 1 >= history + window.horizon)
      places.push_back(last + 1 - window.horizon);
  }
  return places;
}

void require_windows(const std::vector<std::int64_t>& places, const Table& table, const Timeline& timeline,
                     const Window& window, const std::string& what) {
  if (!places.empty()) return;
  throw InputError({table.file},
                   fmt::format("No window fits its {}. One takes {} past rows and {} to forecast, without a gap, and "
                               "the longest such stretch in the file has {} rows. See data.window.",
                               what, std::max(window.lags, timeline.least_history), window.horizon,
                               std::ranges::max(timeline.history) + 1));
}

/// [target column][place].
std::vector<std::vector<double>> target_values(const Table& table, const Timeline& timeline,
                                               const Preprocessing& preprocessing) {
  std::vector<std::vector<double>> values;
  for (const int column : preprocessing.target_columns)
    table.columns[column].gather(timeline.rows, values.emplace_back(timeline.rows.size()).data());
  return values;
}

/// For each place, `count` rows from `offset` rows after it.
Segment runs_of(const Segment& rows, const std::vector<std::int64_t>& places, int offset, int count) {
  Segment runs{rows.numbers, count * rows.width};
  for (const std::int64_t place : places) runs.starts.push_back((place + offset) * rows.width);
  return runs;
}

}  // namespace

void fit_window(Preprocessing& fitted, const Table& table, const Timeline& timeline, const Rows& train) {
  Window window = *window_of(fitted);
  const std::vector<std::int64_t> places = places_within(table, timeline, window, train);
  require_windows(places, table, timeline, window, "training rows");
  const std::vector<std::vector<double>> values = target_values(table, timeline, fitted);
  const std::vector<Target> columns = std::exchange(fitted.targets, {});
  for (int step = 0; step < window.horizon; ++step) {
    for (Target target : columns) {
      if (window.horizon > 1) target.name += fmt::format("_t{}", step + 1);
      fitted.targets.push_back(std::move(target));
    }
  }
  window.linear.resize(fitted.targets.size());
  parallel_for_ordered(std::ssize(window.linear), [&](std::int64_t i) {
    const auto step = static_cast<int>(i / std::ssize(columns));
    window.linear[i] = fit_autoregression(values[i % columns.size()], places, window.lags, step);
  });
  set_window(fitted, std::move(window));
}

Preprocessing single_step(Preprocessing preprocessing) {
  Window window = *window_of(preprocessing);
  window.horizon = 1;
  set_window(preprocessing, std::move(window));
  preprocessing.targets.resize(preprocessing.target_columns.size());
  for (std::size_t i = 0; i < preprocessing.targets.size(); ++i)
    preprocessing.targets[i].name = preprocessing.columns[preprocessing.target_columns[i]];
  return preprocessing;
}

Windows::Windows(const Table& table, const Timeline& timeline, const Preprocessing& preprocessing, bool fp64)
    : table_(table),
      timeline_(timeline),
      preprocessing_(preprocessing),
      rows_(encode_rows(table, timeline.rows, single_step(preprocessing), fp64)) {}

Part Windows::labelled(const Rows& rows, const std::string& what) const {
  if (rows.empty()) return {};
  return make_part(places_within(table_, timeline_, *window_of(preprocessing_), rows), true, what);
}

Part Windows::unlabelled() const {
  std::vector<std::int64_t> places;
  for (std::int64_t place = 0; place < std::ssize(timeline_.rows); ++place) {
    if (timeline_.history[place] >= std::max(window_of(preprocessing_)->lags, timeline_.least_history))
      places.push_back(place);
  }
  return make_part(places, false, "rows");
}

Part Windows::make_part(const std::vector<std::int64_t>& places, bool labelled, const std::string& what) const {
  const Window& window = *window_of(preprocessing_);
  require_windows(places, table_, timeline_, window, what);
  const Samples& rows = *rows_.samples;
  Samples samples{std::ssize(places), {runs_of(rows.inputs.front(), places, -window.lags, window.lags)}};
  Part part;
  for (const std::int64_t place : places) {
    part.rows.push_back(timeline_.rows[place]);
    if (!rows.weights.empty()) samples.weights.push_back(rows.weights[place]);
  }
  if (labelled) {
    samples.targets = runs_of(rows.targets, places, 0, window.horizon);
    add_truth(part, places);
  }
  part.samples = std::make_shared<const Samples>(std::move(samples));
  return part;
}

void Windows::add_truth(Part& part, const std::vector<std::int64_t>& places) const {
  const Window& window = *window_of(preprocessing_);
  const std::vector<std::vector<double>> values = target_values(table_, timeline_, preprocessing_);
  SeriesPart series;
  series.places = places;
  for (const std::int64_t place : places) {
    series.times.push_back(table_.columns[window.time_column].number(timeline_.rows[place]));
    if (place == places.front() + series.first_run) ++series.first_run;
    for (std::size_t i = 0; i < window.linear.size(); ++i) {
      const std::vector<double>& column = values[i % values.size()];
      part.truth.push_back(column[place + i / values.size()]);
      series.last_value.push_back(column[place - 1]);
      series.linear.push_back(apply_autoregression(window.linear[i], column, place));
    }
  }
  series.first_name = series_name(table_, part.rows.front(), window);
  part.details = std::make_shared<const SeriesPart>(std::move(series));
}

}  // namespace lamina::series
