#pragma once

#include <span>
#include <vector>

#include "base/options.h"
#include "table/time_text.h"

namespace lamina {

/// How far apart the times of a series are.
struct Cadence {
  /// `plain` is the time column's own unit, which for dates is the day. `weekdays` counts only the working days.
  enum class Unit { plain, months, weekdays };
  static constexpr int monday_to_friday = 0b11111;

  Unit unit = Unit::plain;
  double step = 1;
  /// A bit for each working day, from Monday on.
  int working_days = monday_to_friday;
  /// So many working days in a row may be absent as holidays, and make no gap.
  int holidays = 0;
};

/// How the rows of a time series become samples. `windows.h` has the order of a sample's inputs. Its targets are the
/// target columns of the `horizon` rows that follow, as [step][column]; `Preprocessing::targets` lists them so.
struct Window {
  enum class Scale { global, series, window };

  int lags = 1;
  int horizon = 1;
  int season = 1;
  Scale scale = Scale::global;
  bool ignores_gaps = false;
  /// Release 1.0.0 made it. Its times are in UTC and in that release's forms, and it has no seasonal metrics.
  bool is_first_version = false;
  /// These four hold positions in the training table. Each of the time's columns holds the whole time, once it is read.
  std::vector<int> time_columns = {};
  /// Empty where the file holds one series.
  std::vector<int> group_columns = {};
  std::vector<int> future_columns = {};
  std::vector<int> static_columns = {};
  /// The periods of the calendar's cycles that are inputs, in the time column's unit.
  std::vector<double> cycles = {};
  bool has_dates = false;
  tables::DateForm date_form = {};
  Cadence cadence = {};
  /// The linear baseline of each target: a constant, then the weights of its own past values, the latest first.
  std::vector<std::vector<double>> linear = {};
  /// With `Scale::window`, each target column's preferences for `Smoothing::forecast`.
  std::vector<std::vector<double>> preferences = {};

  int time_column() const { return time_columns.front(); }
  bool is_time(int column) const;
  bool is_group(int column) const;
  /// Whether release 1.0.0 would make the same samples from its stored form.
  bool suits_first_release() const;
};

/// The keys of `data.window`.
std::span<const OptionSpec> window_specs();

const char* scale_name(Window::Scale scale);
Window::Scale scale_named(const Value& name);

Value to_value(const Window& window);

/// Checks what it reads against the training table's `columns` and the model's `targets`.
Window window_from_value(const Value& stored, int columns, int targets);

}  // namespace lamina
