#pragma once

#include <span>
#include <vector>

#include "base/options.h"

namespace lamina {

/// How far apart the times of a series are.
struct Cadence {
  /// `plain` is the time column's own unit, which for dates is the day.
  enum class Unit { plain, months, weekdays };
  Unit unit = Unit::plain;
  double step = 1;
};

/// How the rows of a time series become samples.
///
/// A sample's input is `lags` preprocessed rows, oldest first, each starting with the target columns. Its targets are
/// the target columns of the `horizon` rows that follow, as [step][column]; `Preprocessing::targets` lists them so.
struct Window {
  int lags = 1;
  int horizon = 1;
  bool ignores_gaps = false;
  int time_column = 0;
  /// -1 where the file holds one series.
  int group_column = -1;
  bool has_dates = false;
  Cadence cadence = {};
  /// The linear baseline of each target: a constant, then the weights of its own past values, the latest first.
  std::vector<std::vector<double>> linear = {};
};

/// The keys of `data.window`.
std::span<const OptionSpec> window_specs();

Value to_value(const Window& window);

/// Checks what it reads against the training table's `columns` and the model's `targets`.
Window window_from_value(const Value& stored, int columns, int targets);

}  // namespace lamina
