#pragma once

#include <span>
#include <string>
#include <vector>

#include "series/closed_loop.h"

namespace lamina::series {

/// How large a model's errors are at each step of a forecast, in units of `Past::unit`.
class ErrorProfile {
 public:
  /// The profile of a random walk with normal steps, for a model that has none of its own.
  explicit ErrorProfile(std::size_t columns);

  /// Reads and checks the stored form.
  ErrorProfile(const Value& stored, std::size_t columns);

  /// Forecasts from many of the validation rows, and from training rows where those are too few or too short. It never
  /// looks at the test rows.
  ErrorProfile(const Forecaster& model, std::span<const std::string> per_target, const Dataset& data);

  Value stored() const;

  /// The size that this share of the errors stays below, `step` rows after the first.
  double bound(std::size_t column, int step, double share) const;

  /// The same for 80%. It never falls with the step.
  double width(std::size_t column, int step) const;

 private:
  struct Column {
    /// For the first steps. Later ones grow by the same power of the step as the second half of these.
    std::vector<double> widths;
    /// Evenly spaced quantiles of an error's size divided by its step's width, from the least to the greatest.
    std::vector<double> quantiles;
  };

  std::vector<Column> columns_;
};

}  // namespace lamina::series
