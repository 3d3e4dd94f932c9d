#include "series/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/log.h"
#include "prepare/column_types.h"
#include "series/cadence.h"
#include "table/text.h"

namespace lamina::series {
namespace {

using namespace tables;

struct Stamp {
  std::int32_t series;
  double time;
  std::int64_t row;

  auto key() const { return std::tie(series, time, row); }
};

std::vector<Stamp> sorted_stamps(const Table& table, const Rows& rows, const Window& window) {
  std::vector<Stamp> stamps;
  for (const std::int64_t row : rows) {
    for (const int column : {window.time_column, window.group_column}) {
      if (column >= 0 && is_missing_at(table.columns[column], row))
        throw InputError(table.place(row, column) + " is empty, but the series is ordered by it.");
    }
    const std::int32_t series = window.group_column < 0 ? 0 : table.columns[window.group_column].words->codes[row];
    stamps.push_back({series, table.columns[window.time_column].number(row), row});
  }
  if (!std::ranges::is_sorted(stamps, {}, &Stamp::key)) std::ranges::sort(stamps, {}, &Stamp::key);
  return stamps;
}

void drop_repeats(std::vector<Stamp>& stamps, const Table& table, const Window& window) {
  const auto same_time = [](const Stamp& a, const Stamp& b) { return a.series == b.series && a.time == b.time; };
  const auto first = std::ranges::adjacent_find(stamps, same_time);
  if (first == stamps.end()) return;
  const std::string fact = fmt::format("{} repeats the time {}", table.place(first[1].row, window.time_column),
                                       time_text(first->time, window.has_dates));
  const auto kept = std::unique(stamps.rbegin(), stamps.rend(), same_time).base();
  const std::int64_t repeats = kept - stamps.begin();
  if (repeats > 1 && 4 * repeats > std::ssize(stamps)) {
    throw InputError(fmt::format(
        "{}, and {} of the {} rows repeat one. If the file holds several series, name the "
        "column that tells them apart in data.group. If the time of day has a column of its own, join it to the date.",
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
    if (before.series == now.series && before.time < now.time) intervals.push_back({before.time, now.time});
  }
  return find_cadence(intervals, window.has_dates);
}

Timeline make_timeline(const Table& table, const Rows& rows, const Preprocessing& preprocessing) {
  const Window& window = *window_of(preprocessing);
  std::vector<Stamp> stamps = sorted_stamps(table, rows, window);
  drop_repeats(stamps, table, window);
  Timeline timeline;
  std::vector<std::size_t> gaps;
  bool was_sorted = true;
  for (std::size_t i = 0; i < stamps.size(); ++i) {
    bool follows = i > 0 && stamps[i - 1].series == stamps[i].series;
    was_sorted &= !follows || stamps[i - 1].row < stamps[i].row;
    if (follows && std::abs(steps_in({stamps[i - 1].time, stamps[i].time}, window.cadence) - 1) >= 0.5) {
      gaps.push_back(i);
      follows = window.ignores_gaps;
    }
    follows = follows && has_targets(table, stamps[i - 1].row, preprocessing);
    timeline.history.push_back(follows ? timeline.history.back() + 1 : 0);
    timeline.rows.push_back(stamps[i].row);
    if (i + 1 == stamps.size() || stamps[i + 1].series != stamps[i].series)
      timeline.ends.push_back(std::ssize(timeline.rows));
  }
  if (!was_sorted) notice(table.file + ": Its rows are not in the order of their times, so they were sorted.");
  if (gaps.empty()) return timeline;
  const Stamp &before = stamps[gaps.front() - 1], &after = stamps[gaps.front()];
  (window.ignores_gaps ? notice : warn)(
      fmt::format("{} goes from {} to {}, but the usual step is {} ({} in all). {}",
                  table.place(after.row, window.time_column), time_text(before.time, window.has_dates),
                  time_text(after.time, window.has_dates), cadence_text(window), counted(std::ssize(gaps), "gap"),
                  window.ignores_gaps ? "The rows are taken as evenly spaced." : "No window spans a gap."));
  return timeline;
}

bool has_targets(const Table& table, std::int64_t row, const Preprocessing& preprocessing) {
  return std::ranges::none_of(preprocessing.target_columns,
                              [&](int column) { return is_missing_at(table.columns[column], row); });
}

std::string series_name(const Table& table, std::int64_t row, const Window& window) {
  if (window.group_column < 0) return "";
  const Words& words = *table.columns[window.group_column].words;
  return words.distinct[words.codes[row]];
}

}  // namespace lamina::series
