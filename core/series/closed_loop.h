#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "series/windows.h"

namespace lamina::series {

/// A model, or one member of an ensemble.
struct Forecaster {
  const Preprocessing* preprocessing;
  /// Gives [sample][output], in the targets' own units.
  std::function<std::vector<double>(const Samples&)> predict;
  double ensemble_weight = 1;
  /// The stored form of its ErrorProfile, or null.
  Value errors = {};
  /// The timeline that it forecasts.
  std::shared_ptr<const EncodedRows> rows = {};
};

/// A forecast of `steps` rows from `place` on, which sees no target from that place on.
struct Forecast {
  std::int64_t place;
  int steps;
  /// [step][target column][output of `per_target`].
  std::vector<double> values = {};
  /// [member][target column]: `Past::unit` at the start.
  std::vector<double> units = {};
  /// [target column]: `Past::floor` at the start.
  std::vector<double> floors = {};

  /// The lower end of an interval around `value`. It stops at the floor, unless the value itself lies below that.
  double lower_bound(std::size_t column, double value, double reach) const {
    return std::min(value, std::max(value - reach, floors[column]));
  }
};

/// Fills in forecasts whose places rise. It forecasts a horizon at a time, and feeds that back in place of the targets.
/// The other inputs are those of the rows.
void run_closed_loop(std::span<const Forecaster> members, std::span<const std::string> per_target,
                     std::span<Forecast> forecasts);

}  // namespace lamina::series
