#pragma once

// The automatic choices for a time series. They see only training rows.

#include <span>
#include <vector>

#include "series/timeline.h"

namespace lamina::series {

struct TrainingRows {
  /// The table and the timeline must outlive it.
  TrainingRows(const tables::Table& table, const Timeline& timeline, const tables::Rows& train);

  /// The length that half of the series reach without a gap, among those that have `least` such rows. Or 0.
  std::int64_t typical_length(std::int64_t least) const;

  const tables::Table& table;
  /// For each series, its runs of training rows without a gap, in the order of their times.
  std::vector<std::vector<std::span<const std::int64_t>>> series;
};

/// The calendar's season where the times are dates, and otherwise the shortest cycle that the target shows, or 1.
int choose_season(const TrainingRows& rows, const Window& window, int target_column);

/// The season of `window` must have been chosen.
int choose_lags(const TrainingRows& rows, const Window& window);

/// Whether each series has one value in this column.
bool is_fixed(const TrainingRows& rows, int column);

/// The day, the week and the year, as far as the steps are fine enough and the rows span each twice. For times that
/// are numbers it is the season.
std::vector<double> calendar_cycles(const TrainingRows& rows, const Window& window);

/// Whether these cycles say something that a window does not.
bool needs_calendar(std::span<const double> cycles, const Window& window);

}  // namespace lamina::series
