#include "series/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "series/autoregression.h"
#include "series/scores.h"
#include "series/windows.h"

namespace lamina::series {
namespace {

using namespace tables;
using Places = std::vector<std::int64_t>;

/// Each scaled window takes memory of its own. Past this many numbers only some windows are used, which loses little,
/// since neighbours are nearly alike.
constexpr std::size_t most_scaled_numbers = 1 << 27;
/// Training windows with more than four times so many targets are scored by an excerpt with this many.
constexpr std::size_t excerpt_targets = 1 << 19;

std::vector<bool> marks_of(const Rows& rows, const Table& table, const Timeline& timeline) {
  std::vector<bool> by_row(table.rows), by_place;
  for (const std::int64_t row : rows) by_row[row] = true;
  for (const std::int64_t row : timeline.rows) by_place.push_back(by_row[row]);
  return by_place;
}

void require_windows(const Places& places, const Table& table, const Timeline& timeline, const Window& window,
                     const std::string& what) {
  if (!places.empty()) return;
  throw InputError(
      {table.file},
      fmt::format(
          "No window fits its {}. One takes {} past rows and {} to forecast, without a gap, and "
          "the longest such stretch in the file has {} rows. {}",
          what, timeline.needed_history(window), window.horizon, std::ranges::max(timeline.history) + 1,
          timeline.gaps > 0 ? "To take the rows as evenly spaced, set data.window.gaps: ignore." : "See data.window."));
}

/// The first target's place in each window whose targets are all inside.
Places places_within(const std::vector<bool>& is_inside, const Table& table, const Timeline& timeline,
                     const Window& window, const std::string& what) {
  Places places;
  const int history = timeline.needed_history(window);
  std::int64_t run = 0;
  for (std::int64_t last = 0; last < std::ssize(timeline.rows); ++last) {
    run = is_inside[last] ? run + 1 : 0;
    if (run >= window.horizon && timeline.history[last] + 1 >= history + window.horizon)
      places.push_back(last + 1 - window.horizon);
  }
  require_windows(places, table, timeline, window, what);
  return places;
}

/// Prefers the smoothers that forecast the whole horizon well, since a smoother's own errors are of one step only.
std::vector<std::vector<double>> fit_preferences(const TargetRows& rows, const Window& window, const Places& all) {
  constexpr std::size_t most_windows = 1000;
  constexpr int most_steps = 24;
  const Places places = spread_places(all, most_windows);
  std::vector<std::vector<double>> errors(places.size() * rows.columns, std::vector<double>(smoother_count));
  const int steps = std::min(window.horizon, most_steps);
  rows.for_each_past(places, window, [&](std::size_t i, std::span<const Past> pasts) {
    for (std::size_t column = 0; column < rows.columns; ++column) {
      const double unit = std::max(pasts[column].mean_change(), pasts[column].unit());
      for (int k = 0; unit > 0 && k < steps; ++k) {
        const int step = k * window.horizon / steps;
        pasts[column].smoothing().add_errors(step, rows.at(places[i] + step, column), 1 / unit,
                                             errors[i * rows.columns + column]);
      }
    }
  });
  for (std::size_t i = rows.columns; i < errors.size(); ++i)
    std::ranges::transform(errors[i], errors[i % rows.columns], errors[i % rows.columns].begin(), std::plus());
  errors.resize(rows.columns);
  for (std::vector<double>& column : errors) column = preferences_from(column);
  return errors;
}

Part part_at(const EncodedRows& rows, const Timeline& timeline, const Preprocessing& preprocessing,
             const Places& places, bool labelled) {
  Part part{std::make_shared<const Samples>(windows_at(rows, preprocessing, places, labelled))};
  for (const std::int64_t place : places) part.rows.push_back(timeline.rows[place]);
  return part;
}

void add_truth(Part& part, const TargetRows& rows, const Places& places, std::size_t targets) {
  part.truth.reserve(places.size() * targets);
  for (const std::int64_t place : places) {
    const double* first = rows.values().data() + place * rows.columns;
    part.truth.insert(part.truth.end(), first, first + targets);
  }
}

/// A loss that takes unscaled targets has each of them checked, so its Part needs the whole truth and not an excerpt.
bool has_raw_targets(const Preprocessing& preprocessing) {
  const Scaler& scaler = preprocessing.targets.front().scaler;
  return window_of(preprocessing)->scale == Window::Scale::global && scaler.offset == 0 && scaler.divisor == 1;
}

}  // namespace

Places spread_places(std::span<const std::int64_t> places, std::size_t count) {
  if (places.size() <= count) return {places.begin(), places.end()};
  // Even strides could always hit the same point of a season, so multiples of the golden ratio jitter them.
  const double stride = static_cast<double>(places.size()) / static_cast<double>(count);
  Places some;
  for (std::size_t i = 0; i < count; ++i) {
    const auto at = static_cast<double>(i);
    const auto back = static_cast<std::size_t>((at + std::fmod(at * 0.6180339887498949, 1.0)) * stride);
    const std::int64_t place = places[places.size() - 1 - std::min(back, places.size() - 1)];
    if (some.empty() || some.back() != place) some.push_back(place);
  }
  std::ranges::reverse(some);
  return some;
}

Rows WindowLayout::input_rows(const Table& table, const Preprocessing& preprocessing) const {
  Rows known = rows();
  std::erase_if(known, [&](std::int64_t row) { return !has_targets(table, row, preprocessing); });
  std::ranges::sort(known);
  return known;
}

void WindowLayout::fit(Preprocessing& fitted, const Table& table, const Rows& train) const {
  Window window = *window_of(fitted);
  const Places places = places_within(marks_of(train, table, timeline_), table, timeline_, window, training_rows_name);
  const TargetRows rows(table, timeline_, fitted);
  const std::vector<Target> columns = std::exchange(fitted.targets, {});
  for (int step = 0; step < window.horizon; ++step) {
    for (Target target : columns) {
      if (window.horizon > 1) target.name += fmt::format("_t{}", step + 1);
      fitted.targets.push_back(std::move(target));
    }
  }
  window.linear.resize(fitted.targets.size());
  parallel_for_ordered(std::ssize(columns), [&](std::int64_t column) {
    auto fits = fit_autoregression(rows.column(column), places, window.lags, window.horizon);
    for (int step = 0; step < window.horizon; ++step)
      window.linear[step * rows.columns + column] = std::move(fits[step]);
  });
  if (window.scale == Window::Scale::window) window.preferences = fit_preferences(rows, window, places);
  set_window(fitted, std::move(window));
}

SampleLayout::PartMaker WindowLayout::labelled(const Table& table, const Preprocessing& preprocessing,
                                               bool fp64) const {
  const auto encoded = std::make_shared<const EncodedRows>(table, timeline_, preprocessing, fp64);
  return [this, encoded, &table, &preprocessing](const Rows& rows, const std::string& what) {
    if (rows.empty()) return Part();
    const Window& window = *window_of(preprocessing);
    const std::vector<bool> is_inside = marks_of(rows, table, timeline_);
    Places places = places_within(is_inside, table, timeline_, window, what);
    const std::size_t targets = preprocessing.targets.size();
    const bool trains = what == training_rows_name;
    const std::size_t most = 1 + most_scaled_numbers / (targets + window.lags * encoded->targets.columns);
    if (trains && window.scale != Window::Scale::global && places.size() > most) {
      notice(fmt::format("Of its {} training windows, about {} are taken, evenly spread.", places.size(), most));
      places = spread_places(places, most);
    }
    const auto scales = std::make_shared<const std::vector<double>>(mase_scales(*encoded, window.season, is_inside));
    const auto make = [&](const Places& own, bool is_scored) {
      Part part = part_at(*encoded, timeline_, preprocessing, own, true);
      part.details = series_details(encoded, preprocessing, own, scales);
      if (is_scored) add_truth(part, encoded->targets, own, targets);
      return part;
    };
    const bool has_excerpt = trains && places.size() * targets > 4 * excerpt_targets && !has_raw_targets(preprocessing);
    Part part = make(places, !has_excerpt);
    if (has_excerpt)
      part.excerpt = std::make_shared<const Part>(make(spread_places(places, 1 + excerpt_targets / targets), true));
    return part;
  };
}

Part WindowLayout::unlabelled(const Table& table, const Preprocessing& preprocessing, bool fp64) const {
  const Window& window = *window_of(preprocessing);
  Places places;
  for (std::int64_t place = 0; place < std::ssize(timeline_.rows); ++place) {
    if (timeline_.history[place] >= timeline_.needed_history(window)) places.push_back(place);
  }
  require_windows(places, table, timeline_, window, "rows");
  return part_at(EncodedRows(table, timeline_, preprocessing, fp64), timeline_, preprocessing, places, false);
}

const Timeline& timeline_of(const SampleLayout& layout) { return dynamic_cast<const WindowLayout&>(layout).timeline(); }

}  // namespace lamina::series
