#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "prepare/preprocessing.h"
#include "series/cadence.h"
#include "series/series_kind.h"
#include "table/table.h"

namespace lamina {
class SampleLayout;
}

namespace lamina::series {

// A table here has been interpreted, and has its columns where the training table had them.

/// A table's rows in the order of their series and then of their times. A place is an index into `rows`.
struct Timeline {
  tables::Rows rows;
  /// For each place, how many rows with targets lead up to it without a gap.
  std::vector<std::int64_t> history;
  /// The place after the last of each series.
  std::vector<std::int64_t> ends;
  /// How many times a series skips some rows.
  std::int64_t gaps = 0;
  /// The history that a window needs even if it has fewer lags, so that all members of an ensemble take the same rows.
  int least_history = 0;

  int needed_history(const Window& window) const { return std::max(window.lags, least_history); }
};

/// The cadence of the table's times.
Cadence measure_cadence(const tables::Table& table, const tables::Rows& rows, const Window& window);

/// The most rows that one series has among these.
std::int64_t longest_series(const tables::Table& table, const tables::Rows& rows, const Window& window);

/// Tells the user of unsorted rows, gaps and repeated times. Of rows with one time, the file's last is kept.
Timeline make_timeline(const tables::Table& table, const tables::Rows& rows, const Preprocessing& preprocessing);

/// The timeline of a layout that a time series has made.
const Timeline& timeline_of(const SampleLayout& layout);

bool has_targets(const tables::Table& table, std::int64_t row, const Preprocessing& preprocessing);

/// The times of two rows of one series.
Interval interval_between(const tables::Table& table, std::int64_t from, std::int64_t to, const Window& window);

/// Empty where the file holds one series.
std::string series_name(const tables::Table& table, std::int64_t row, const Window& window);

}  // namespace lamina::series
