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
  /// `known` is [row][number]. The error scale is fitted on at most `most_fitted_rows`, and the ratios are reduced to
  /// `quantiles` of their quantiles.
  ConformalBand(std::span<const double> known, std::span<const double> truth, std::size_t most_fitted_rows,
                int quantiles);
  /// Refuses a stored form that is damaged, or that needs more than `known` numbers.
  ConformalBand(const Value& stored, int known);

  Value stored() const;

  std::int64_t rows() const { return rows_; }
  /// The largest coverage that these rows can support. A larger one would need a ratio beyond all that were seen.
  double largest_share() const { return static_cast<double>(rows_ - 1) / static_cast<double>(rows_ + 1); }

  /// An interval that covers `share` of the rows, and misses equally many on each side. It always contains the
  /// prediction.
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
