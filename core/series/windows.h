#pragma once

// From the rows of a time series to samples. A sample's input is, in this order, and with the oldest row first:
// 1. Unless the scale is global, the targets of `lags` rows, less their mean and divided by their deviation.
// 2. With the scale `window`, the changes of those over a season, and then for each row of the horizon how far the
//    smoothed forecast lies from the seasonal naive one. Both are in `Past::unit`.
// 3. The lagged features of `lags` rows. With the global scale, each row starts with the targets.
// 4. The features that are known ahead, of those rows and of the horizon.
// 5. The static features of the last past row.
// 6. The sine and cosine of each of `Window::cycles`, at the first row of the horizon.

#include <functional>
#include <string>
#include <vector>

#include "prepare/dataset.h"
#include "series/past.h"
#include "series/timeline.h"

namespace lamina::series {

enum class InputRole { scaled_target, lagged, future, fixed };

InputRole role_of(const Preprocessing& preprocessing, const Feature& feature);

/// The same preprocessing with only the features of one role.
Preprocessing with_role(Preprocessing preprocessing, InputRole role);

/// A sample's inputs, given those that the features make of one row.
std::vector<InputColumn> window_inputs(const Preprocessing& preprocessing, std::span<const InputColumn> of_row);

/// The smoothed forecast's distance from the seasonal naive one is cut off at so many units.
inline constexpr double farthest_smoothed = 5;
/// A window's deviation is raised by this share of its unit, so that a quiet window does not magnify its noise.
inline constexpr double quiet_window_share = 0.01;

/// The targets of a timeline, in their own units.
struct TargetRows {
  TargetRows(const tables::Table& table, const Timeline& timeline, const Preprocessing& preprocessing);

  /// [place][column].
  const std::vector<double>& values() const { return std::get<std::vector<double>>(*numbers); }
  double at(std::int64_t place, std::size_t column) const { return values()[place * columns + column]; }
  std::vector<double> column(std::size_t index) const;

  /// Calls `visit` with the index of each of the rising `places` and each column's past before it, on many threads.
  using PastVisitor = std::function<void(std::size_t index, std::span<const Past> past)>;
  void for_each_past(std::span<const std::int64_t> places, const Window& window, const PastVisitor& visit) const;

  std::size_t columns;
  std::shared_ptr<const Numbers> numbers;
  /// As in Timeline.
  std::vector<std::int64_t> history;
};

/// A timeline's rows, each preprocessed once. Windows are overlapping runs of them. It needs no table once it is made.
struct EncodedRows {
  EncodedRows(const tables::Table& table, const Timeline& timeline, const Preprocessing& preprocessing, bool fp64);

  std::size_t series_at(std::int64_t place) const;

  bool fp64;
  TargetRows targets;
  /// The targets' changes over a season, as [place][column].
  std::shared_ptr<const Numbers> changes;
  /// Matrices with a row for each place. One that has no columns has no numbers.
  Segment lagged, fixed, cycles, scaled_targets;
  /// Here each series has its last row `horizon` more times, so that no window reads the next series.
  Segment future;
  std::vector<double> weights;
  std::vector<double> times;
  /// As in Timeline, with each series' name.
  std::vector<std::int64_t> ends;
  std::vector<std::string> names;
};

/// The windows whose first targets are at the rising `places`.
Samples windows_at(const EncodedRows& rows, const Preprocessing& preprocessing, std::span<const std::int64_t> places,
                   bool labelled);

/// The same without targets, where `pasts` stand for the rows' targets. Each has a Past for each column.
Samples windows_after(const EncodedRows& rows, const Preprocessing& preprocessing, std::span<const std::int64_t> places,
                      std::span<const std::vector<Past>* const> pasts);

/// The same preprocessing, but for a horizon of 1. It serves for names, metrics and single rows.
Preprocessing single_step(Preprocessing preprocessing);

}  // namespace lamina::series
