#include "series/continuation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lamina::series {
namespace {

using namespace tables;

/// A row of the past, and how many steps it lies after the one before it.
struct KnownRow {
  std::int64_t row;
  std::int64_t steps;
};

/// The rows with targets among `rows`, from the last gap on. If those are fewer than `lags`, it goes back over gaps as
/// well, up to one so long that a window would hold nothing from before it.
std::vector<KnownRow> usable_past(const Table& table, std::span<const std::int64_t> rows,
                                  const Preprocessing& preprocessing, int lags) {
  const Window& window = *window_of(preprocessing);
  std::vector<KnownRow> past;
  bool bridges = false;
  std::int64_t skipped = 0;
  for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
    ++skipped;
    if (!has_targets(table, *row, preprocessing)) continue;
    if (!past.empty()) {
      const Interval interval = interval_between(table, *row, past.back().row, window);
      const bool follows = skipped == 1 && (window.ignores_gaps || is_one_step(interval, window.cadence));
      const double steps = follows || window.ignores_gaps ? static_cast<double>(skipped)
                                                          : std::round(steps_in(interval, window.cadence));
      bridges |= !follows && std::ssize(past) < lags;
      if (!follows && (!bridges || !(steps <= std::max(lags, 2 * window.season)))) break;
      past.back().steps = std::max<std::int64_t>(1, std::llround(steps));
    }
    past.push_back({*row, 1});
    skipped = 0;
  }
  std::ranges::reverse(past);
  return past;
}

/// Adds the values up to `next`, which is `steps` ahead. They follow the last season's shape where there is one, tilted
/// so as to meet the values at both ends.
void bridge(std::vector<double>& values, std::int64_t known, std::int64_t steps, double next, int season) {
  const std::size_t last = values.size() - 1;
  const auto shape = [&](std::int64_t step) {
    return known > season ? values[last - season + (step == 0 ? 0 : 1 + (step - 1) % season)] : 0;
  };
  const double from = values[last] - shape(0), to = next - shape(steps);
  for (std::int64_t step = 1; step < steps; ++step) {
    const double value = shape(step) + std::lerp(from, to, static_cast<double>(step) / static_cast<double>(steps));
    // A value that is made up must not be the first to go below zero.
    values.push_back(std::max(value, std::min({0.0, values[last], next})));
  }
}

}  // namespace

Continuation::Continuation(const Table& table, const Timeline& whole, const Preprocessing& preprocessing, int lags,
                           int steps)
    : targets(preprocessing.target_columns.size()) {
  const Window& window = *window_of(preprocessing);
  const Column& time_column = table.columns[window.time_column()];
  for (std::int64_t begin = 0; const std::int64_t end : whole.ends) {
    const std::span own = std::span(whole.rows).subspan(begin, end - begin);
    begin = end;
    std::vector<double> monthly_times;
    if (window.cadence.unit == Cadence::Unit::months)
      time_column.for_each(own, [&](std::int64_t, double time) { monthly_times.push_back(time); });
    const int after_month_end = day_after_month_end(monthly_times);
    const auto add_place = [&](std::int64_t row, int steps_after) {
      const double time = time_column.number(row);
      rows.push_back(row);
      times.push_back(steps_after == 0 ? time : time_after(time, steps_after, window.cadence, after_month_end));
    };
    const std::int64_t first = std::ssize(rows);
    const std::vector<KnownRow> past = usable_past(table, own, preprocessing, lags);
    for (const auto& [row, distance] : past) {
      for (std::size_t column = 0; column < targets.size(); ++column) {
        const double value = table.columns[preprocessing.target_columns[column]].number(row);
        if (distance > 1) bridge(targets[column], std::ssize(rows) - first, distance, value, window.season);
        targets[column].push_back(value);
      }
      for (int step = 1; step < distance; ++step) add_place(rows.back(), step);
      add_place(row, 0);
    }
    Series& one = series.emplace_back(Series{std::ssize(rows), std::ssize(rows) - first, 0, 0});
    one.filled = one.past - std::ssize(past);

    // Each row to come is the file's next one if that has its time, and otherwise continues the last that the file has.
    auto next = past.empty() ? own.begin() : std::ranges::find(own, past.back().row) + 1;
    for (int step = 0, made_up = 0; step < steps; ++step) {
      bool is_given = next != own.end();
      if (is_given && next != own.begin() && !window.ignores_gaps) {
        const Interval interval = interval_between(table, next[-1], *next, window);
        is_given = (made_up == 0 && is_one_step(interval, window.cadence)) ||
                   steps_in(interval, window.cadence) < made_up + 1.5;
      }
      made_up = is_given ? 0 : made_up + 1;
      next += is_given ? 1 : 0;
      one.given += is_given && one.given == step ? 1 : 0;
      add_place(next[-1], made_up);
    }
    for (std::vector<double>& column : targets) column.resize(rows.size(), NAN);
    for (std::int64_t place = first; place < std::ssize(rows); ++place)
      timeline.history.push_back(place <= one.origin ? place - first : 0);
    timeline.ends.push_back(std::ssize(rows));
  }
  timeline.rows.resize(rows.size());
  std::iota(timeline.rows.begin(), timeline.rows.end(), 0);
}

Table Continuation::table_from(const Table& file, const Preprocessing& preprocessing) const {
  Table result{file.file, std::ssize(rows)};
  for (const Column& column : file.columns) {
    Column& copy = result.columns.emplace_back(Column{column.name});
    if (column.words) {
      Words words{column.words->distinct, {}};
      for (const std::int64_t row : rows) words.codes.push_back(column.words->codes[row]);
      copy.words = std::make_shared<const Words>(std::move(words));
    } else if (column.numbers) {
      std::vector<double> numbers(result.rows);
      column.gather(rows, numbers.data());
      copy.numbers = std::make_shared<const Numbers>(std::move(numbers));
    }
  }
  for (const int column : window_of(preprocessing)->time_columns)
    result.columns[column].numbers = std::make_shared<const Numbers>(times);
  for (std::size_t i = 0; i < targets.size(); ++i)
    result.columns[preprocessing.target_columns[i]].numbers = std::make_shared<const Numbers>(targets[i]);
  return result;
}

}  // namespace lamina::series
