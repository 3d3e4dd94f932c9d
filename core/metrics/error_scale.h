#pragma once

#include <span>
#include <vector>

namespace lamina {

/// The likely size of a row's error, as a product of step functions of some numbers that are known of the row.
struct ErrorScale {
  /// Multiplies the size by exp(`change`) where the number at `place` is above `edge`.
  struct Step {
    int place;
    double edge;
    double change;
  };

  double logarithm = 0;
  std::vector<Step> steps = {};

  double operator()(std::span<const double> known) const;
};

struct FittedErrorScale {
  ErrorScale scale;
  /// For each row, the size from a fit that did not see the row.
  std::vector<double> held_out;
};

/// Boosts decision stumps on the absolute errors, until the cross-validated loss stops falling. `known` is
/// [row][number].
FittedErrorScale fit_error_scale(std::span<const double> known, std::span<const double> errors);

}  // namespace lamina
