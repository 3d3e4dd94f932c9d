#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/value.h"
#include "metrics/error_scale.h"

namespace lamina {

struct Interval {
  double lower, upper;
};

/// Conformal prediction for one target. Each held-out error is divided by its likely size, and a new row's bounds are
/// quantiles of those ratios, times its own likely size.
///
/// The numbers that are `known` of a row are its prediction, and then any others.
class ConformalBand {
 public:
  /// `known` is [row][number]. Fitting the sizes takes at most `most_fitted_rows`, and the ratios are kept as so many
  /// `quantiles`.
  ConformalBand(std::span<const double> known, std::span<const double> truth, std::size_t most_fitted_rows,
                int quantiles);
  /// Refuses a stored form that is damaged, or that needs more than `known` numbers.
  ConformalBand(const Value& stored, int known);

  Value stored() const;

  std::int64_t rows() const { return rows_; }
  /// A larger share would need a ratio beyond all that were seen.
  double largest_share() const { return static_cast<double>(rows_ - 1) / static_cast<double>(rows_ + 1); }

  /// Each bound is passed by half of the rows that lie outside `share`. The prediction always lies within.
  Interval interval(std::span<const double> known, double share) const;

 private:
  double ratio_at(double level) const;

  ErrorScale scale_;
  std::int64_t rows_;
  /// Quantiles, which lie closer together toward both ends.
  std::vector<double> ratios_;
  bool is_never_negative_;
};

}  // namespace lamina
