#include "series/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_map>

#include "base/log.h"
#include "prepare/column_types.h"
#include "series/time_column.h"
#include "table/text.h"

namespace lamina::series {
namespace {

using namespace tables;

struct Stamp {
  std::int64_t series;
  /// In UTC, where the file names its zone.
  double time;
  std::int64_t row;

  auto key() const { return std::tie(series, time, row); }
};

/// A number for each row's series. They rise with the words of the group's columns, the first column first.
std::vector<std::int64_t> series_numbers(const Table& table, const Rows& rows, const Window& window) {
  std::vector<std::int64_t> numbers(rows.size());
  for (const int column : window.group_columns) {
    const Words& words = *table.columns[column].words;
    // Ranks keep the numbers small, however many columns there are.
    std::vector<std::int64_t> used = column == window.group_columns.front() ? std::vector<std::int64_t>{0} : numbers;
    std::ranges::sort(used);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::int64_t rank = std::ranges::lower_bound(used, numbers[i]) - used.begin();
      numbers[i] = rank * std::ssize(words.distinct) + words.codes[rows[i]];
    }
  }
  return numbers;
}

std::vector<Stamp> sorted_stamps(const Table& table, const Rows& rows, const Window& window) {
  std::vector<int> keys = window.group_columns;
  keys.insert(keys.begin(), window.time_column());
  for (const std::int64_t row : rows) {
    for (const int column : keys) {
      if (is_missing_at(table.columns[column], row))
        throw InputError(table.place(row, column) + " is empty, but the series is ordered by it.");
    }
  }
  const std::vector<std::int64_t> series = series_numbers(table, rows, window);
  const Column& times = table.columns[window.time_column()];
  std::vector<Stamp> stamps;
  stamps.reserve(rows.size());
  for (const std::int64_t row : rows)
    stamps.push_back({series[stamps.size()], times.number(row) - zone_offset(times, row), row});
  if (!std::ranges::is_sorted(stamps, {}, &Stamp::key)) std::ranges::sort(stamps, {}, &Stamp::key);
  return stamps;
}

/// A row's time for a message, as the file has it.
std::string time_at(const Table& table, std::int64_t row, const Window& window) {
  const Column& times = table.columns[window.time_column()];
  const std::vector<std::string> cells = write_like(times.number(row), times, {&row, 1});
  return cells.empty() ? time_text(times.number(row), window.has_dates) : printable(join(cells, " "));
}

void drop_repeats(std::vector<Stamp>& stamps, const Table& table, const Window& window) {
  const auto same_time = [](const Stamp& a, const Stamp& b) { return a.series == b.series && a.time == b.time; };
  const auto first = std::ranges::adjacent_find(stamps, same_time);
  if (first == stamps.end()) return;
  const std::string fact = fmt::format("{} repeats the time {}", table.place(first[1].row, window.time_column()),
                                       time_at(table, first->row, window));
  const auto kept = std::unique(stamps.rbegin(), stamps.rend(), same_time).base();
  const std::int64_t repeats = kept - stamps.begin();
  if (repeats > 1 && 4 * repeats > std::ssize(stamps)) {
    throw InputError(fmt::format(
        "{}, and {} of the {} rows repeat one. If the file holds several series, name the "
        "column that tells them apart in data.group. If the time has several columns, list them all in data.time.",
        fact, repeats, stamps.size()));
  }
  warn(fmt::format("{}. The last row of each repeated time is used, which leaves out {}.", fact,
                   counted(repeats, "row")));
  stamps.erase(stamps.begin(), kept);
}

}  // namespace

Cadence measure_cadence(const Table& table, const Rows& rows, const Window& window) {
  const std::vector<Stamp> stamps = sorted_stamps(table, rows, window);
  std::vector<Interval> intervals;
  for (std::size_t i = 1; i < stamps.size(); ++i) {
    const Stamp &before = stamps[i - 1], &now = stamps[i];
    if (before.series == now.series && before.time < now.time)
      intervals.push_back(interval_between(table, before.row, now.row, window));
  }
  // The hour that a clock repeats in autumn has no length on that clock.
  std::erase_if(intervals, [](Interval interval) { return interval.to <= interval.from; });
  return find_cadence(intervals, window);
}

std::int64_t longest_series(const Table& table, const Rows& rows, const Window& window) {
  std::unordered_map<std::int64_t, std::int64_t> lengths;
  std::int64_t longest = 0;
  for (const std::int64_t series : series_numbers(table, rows, window)) longest = std::max(longest, ++lengths[series]);
  return longest;
}

Interval interval_between(const Table& table, std::int64_t from, std::int64_t to, const Window& window) {
  const Column& times = table.columns[window.time_column()];
  return {times.number(from), times.number(to), zone_offset(times, to) - zone_offset(times, from)};
}

Timeline make_timeline(const Table& table, const Rows& rows, const Preprocessing& preprocessing) {
  const Window& window = *window_of(preprocessing);
  std::vector<Stamp> stamps = sorted_stamps(table, rows, window);
  drop_repeats(stamps, table, window);
  Timeline timeline;
  std::vector<std::size_t> gaps;
  std::int64_t holidays = 0;
  bool was_sorted = true;
  for (std::size_t i = 0; i < stamps.size(); ++i) {
    bool follows = i > 0 && stamps[i - 1].series == stamps[i].series;
    was_sorted &= !follows || stamps[i - 1].row < stamps[i].row;
    if (follows) {
      const Interval interval = interval_between(table, stamps[i - 1].row, stamps[i].row, window);
      if (!is_one_step(interval, window.cadence)) {
        gaps.push_back(i);
        follows = window.ignores_gaps;
      } else {
        holidays += std::max(0L, std::lround(steps_in(interval, window.cadence)) - 1);
      }
    }
    follows = follows && has_targets(table, stamps[i - 1].row, preprocessing);
    timeline.history.push_back(follows ? timeline.history.back() + 1 : 0);
    timeline.rows.push_back(stamps[i].row);
    if (i + 1 == stamps.size() || stamps[i + 1].series != stamps[i].series)
      timeline.ends.push_back(std::ssize(timeline.rows));
  }
  if (!was_sorted) notice(table.file + ": Its rows are not in the order of their times, so they were sorted.");
  if (holidays > 0) {
    notice(fmt::format("{}: It lacks {}, which are taken for holidays and make no gap.", table.file,
                       counted(holidays, "working day")));
  }
  timeline.gaps = window.ignores_gaps ? 0 : std::ssize(gaps);
  if (gaps.empty()) return timeline;
  const Stamp &before = stamps[gaps.front() - 1], &after = stamps[gaps.front()];
  (window.ignores_gaps ? notice : warn)(fmt::format(
      "{} goes from {} to {}, but the usual step is {} ({} in all). {}", table.place(after.row, window.time_column()),
      time_at(table, before.row, window), time_at(table, after.row, window), cadence_text(window),
      counted(std::ssize(gaps), "gap"),
      window.ignores_gaps ? "The rows are taken as evenly spaced."
                          : "No window spans a gap. To take the rows as evenly spaced, set data.window.gaps: ignore."));
  return timeline;
}

bool has_targets(const Table& table, std::int64_t row, const Preprocessing& preprocessing) {
  return std::ranges::none_of(preprocessing.target_columns,
                              [&](int column) { return is_missing_at(table.columns[column], row); });
}

std::string series_name(const Table& table, std::int64_t row, const Window& window) {
  std::vector<std::string> parts;
  for (const int column : window.group_columns) {
    const Words& words = *table.columns[column].words;
    parts.push_back(words.distinct[words.codes[row]]);
  }
  return join(parts, " / ");
}

}  // namespace lamina::series
