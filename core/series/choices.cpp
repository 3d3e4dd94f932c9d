#include "series/choices.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "table/cells.h"

namespace lamina::series {
namespace {

using namespace tables;

constexpr int longest_calendar_season = 1440;

/// The mean autocorrelation of several series.
class Correlogram {
 public:
  static constexpr std::size_t longest_lag = 400;

  /// A series counts towards a lag only if it is about three times as long.
  void add(const std::vector<double>& centred) {
    const auto product = [&](std::size_t lag) {
      return std::transform_reduce(centred.begin() + static_cast<std::ptrdiff_t>(lag), centred.end(), centred.begin(),
                                   0.0);
    };
    const double variance = product(0) / static_cast<double>(centred.size());
    for (std::size_t lag = 1; variance > 0 && lag <= std::min(longest_lag, centred.size() / 3 + 1); ++lag) {
      sums_[lag] += product(lag) / variance;
      pairs_[lag] += static_cast<double>(centred.size() - lag);
    }
  }

  /// The first lag whose peak is nearly the highest, of those that are above `least` and beyond chance. Or 1.
  int first_peak(double least) const {
    std::vector<std::pair<std::size_t, double>> peaks;
    double highest = 0, trough = 1;
    for (std::size_t lag = 2; lag < longest_lag && pairs_[lag + 1] > 0; ++lag) {
      trough = std::min(trough, at(lag - 1));
      bool is_peak = at(lag) > std::max({least, trough + least, 4 / std::sqrt(pairs_[lag])});
      const std::size_t reach = std::max<std::size_t>(1, lag / 8);
      for (std::size_t near = lag - reach; near <= std::min(lag + reach, longest_lag); ++near)
        is_peak &= at(near) <= at(lag);
      if (!is_peak) continue;
      peaks.emplace_back(lag, at(lag));
      highest = std::max(highest, at(lag));
    }
    const auto first = std::ranges::find_if(peaks, [&](const auto& peak) { return peak.second >= 0.7 * highest; });
    return first == peaks.end() ? 1 : static_cast<int>(first->first);
  }

 private:
  double at(std::size_t lag) const { return pairs_[lag] > 0 ? sums_[lag] / pairs_[lag] : -1; }

  std::vector<double> sums_ = std::vector<double>(longest_lag + 1), pairs_ = sums_;
};

/// Subtracts the least-squares line, and clips the largest 5% of what is left. All become 0 if only rounding error is
/// left, as judged by `size`, the magnitude of the series.
std::vector<double> detrended(std::vector<double> values, double size) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count, middle = (count - 1) / 2;
  double slope = 0;
  for (int i = 0; i < std::ssize(values); ++i) slope += (i - middle) * values[i] * 12 / (count * (count * count - 1));
  std::vector<double> sizes;
  for (int i = 0; i < std::ssize(values); ++i) sizes.push_back(std::abs(values[i] -= mean + slope * (i - middle)));
  const auto bound = sizes.begin() + std::ssize(sizes) * 19 / 20;
  std::ranges::nth_element(sizes, bound);
  const double limit = *bound > 1e-9 * size ? *bound : 0;
  for (double& value : values) value = std::clamp(value, -limit, limit);
  return values;
}

/// A strong cycle shows best in the values. One that rides on a wandering level shows only in their differences.
int measured_season(const TrainingRows& rows, int column) {
  constexpr std::size_t most_series = 64, most_rows = 1500, least_rows = 8;
  Correlogram of_values, of_differences;
  const std::size_t count = std::min(rows.series.size(), most_series);
  for (std::size_t i = 0; i < count; ++i) {
    std::span run = std::ranges::max(rows.series[i * rows.series.size() / count], {}, std::ranges::size);
    if (run.size() < least_rows) continue;
    run = run.last(std::min(run.size(), most_rows));
    std::vector<double> values(run.size());
    rows.table.columns[column].gather(run, values.data());
    const double size = std::abs(values.front()) + std::abs(values.back());
    of_values.add(detrended(values, size));
    std::adjacent_difference(values.begin(), values.end(), values.begin());
    of_differences.add(detrended({values.begin() + 1, values.end()}, size));
  }
  const int season = of_values.first_peak(0.5);
  return season > 1 ? season : of_differences.first_peak(0.12);
}

/// The steps in a day, or else in a week or a year. It is 0 where they fill none evenly.
int calendar_season(const Cadence& cadence) {
  const double step = step_length(cadence);
  const double steps = (step < 0.9 ? 1 : step < 6 ? 7 : days_in_year) / step;
  const bool is_even = std::abs(steps - std::round(steps)) < (step < 6 ? 1e-3 : 0.25);
  return is_even && steps <= longest_calendar_season + 0.5 ? static_cast<int>(std::lround(steps)) : 0;
}

}  // namespace

TrainingRows::TrainingRows(const Table& table, const Timeline& timeline, const Rows& train) : table(table) {
  std::vector<bool> trains(table.rows);
  for (const std::int64_t row : train) trains[row] = true;
  for (std::int64_t place = 0; const std::int64_t end : timeline.ends) {
    std::vector<std::span<const std::int64_t>> runs;
    // Held-out rows come after the training rows of their series.
    for (; place < end && trains[timeline.rows[place]]; ++place) {
      const std::int64_t before = timeline.history[place];
      if (before == 0) runs.emplace_back();
      runs.back() = std::span(timeline.rows).subspan(place - before, before + 1);
    }
    if (!runs.empty()) series.push_back(std::move(runs));
    place = end;
  }
}

std::int64_t TrainingRows::typical_length(std::int64_t least) const {
  std::vector<std::int64_t> lengths;
  for (const auto& runs : series) {
    // A series' length is the median of its runs' lengths, with each run weighted by its rows.
    std::vector<std::int64_t> own;
    for (const auto& run : runs) {
      if (std::ssize(run) >= least) own.push_back(std::ssize(run));
    }
    if (own.empty()) continue;
    std::ranges::sort(own);
    auto run = own.begin();
    for (std::int64_t left = std::reduce(own.begin(), own.end()) / 2; left >= *run; ++run) left -= *run;
    lengths.push_back(*run);
  }
  std::ranges::sort(lengths);
  return lengths.empty() ? 0 : lengths[lengths.size() / 2];
}

int choose_season(const TrainingRows& rows, const Window& window, int target_column) {
  const int season = window.has_dates ? calendar_season(window.cadence) : 0;
  return season > 0 && rows.typical_length(season + 1) > 0 ? season : measured_season(rows, target_column);
}

int choose_lags(const TrainingRows& rows, const Window& window) {
  constexpr std::int64_t least = 8, usual_most = 512;
  const std::int64_t season = window.season, horizon = window.horizon;
  // A season of 24 to 48 rows is nearly always a day, and days come in weeks.
  const std::int64_t seasons = season >= 24 && season <= 48 ? 7 : 4;
  const std::int64_t wanted = std::min(std::max({seasons * season, 2 * horizon, least}), std::max(usual_most, season));
  // More lags leave fewer windows, so they take at most two thirds of a series, unless a season needs more.
  const std::int64_t room = rows.typical_length(horizon + 1) - horizon;
  return static_cast<int>(std::clamp(std::max(room * 2 / 3, std::min(room, season + 1)), std::int64_t{1}, wanted));
}

bool is_fixed(const TrainingRows& rows, int index) {
  const Column& column = rows.table.columns[index];
  const auto value = [&](std::int64_t row) {
    const double number = column.words ? column.words->codes[row] : column.number(row);
    return std::isnan(number) ? HUGE_VAL : number;
  };
  return std::ranges::all_of(rows.series, [&](const auto& runs) {
    const auto is_same = [&, first = value(runs.front().front())](std::int64_t row) { return value(row) == first; };
    return std::ranges::all_of(runs, [&](const auto& run) { return std::ranges::all_of(run, is_same); });
  });
}

std::vector<double> calendar_cycles(const TrainingRows& rows, const Window& window) {
  const Column& times = rows.table.columns[window.time_column()];
  double span = 0;
  for (const auto& runs : rows.series)
    span = std::max(span, times.number(runs.back().back()) - times.number(runs.front().front()));
  const double step = step_length(window.cadence);
  std::vector<double> cycles =
      window.has_dates ? std::vector{1.0, 7.0, days_in_year} : std::vector{window.season * step};
  std::erase_if(cycles, [&](double period) { return period < 1.9 * step || span + step < 1.99 * period; });
  return cycles;
}

bool needs_calendar(std::span<const double> cycles, const Window& window) {
  if (!window.has_dates || cycles.empty()) return false;
  // After a holiday, a row's place in the window no longer tells its day of the week.
  return window.cadence.holidays > 0 || cycles.back() > 1.01 * window.lags * step_length(window.cadence);
}

}  // namespace lamina::series
