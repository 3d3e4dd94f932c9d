#pragma once

#include <optional>
#include <span>
#include <utility>

#include "base/value.h"
#include "metrics/summary.h"
#include "prepare/preprocessing.h"

namespace lamina {

/// `data.normalize` or `data.normalize_target`: a way to fit a Scaler.
class Normalizer {
 public:
  /// In the order of `normalizer_specs`.
  enum class Type { standard, min_max, quantile, scale, none, robust, log };

  /// Checks `T` or `{type: T, ...}`.
  explicit Normalizer(const Value& given);
  /// The same, but refuses a scaling that cannot be undone, as a prediction's must be.
  static Normalizer for_targets(const Value& given);

  Type type() const { return type_; }
  /// The full form, with every default.
  const Value& written() const { return written_; }

  /// Whether it looks at the values at all.
  bool needs_values() const { return type_ != Type::scale && type_ != Type::none; }

  /// Only Quantile, Robust and Log look at `values`, which may be a sample, have no NaN, and may be reordered. A sparse
  /// column leaves its zeros out of `values`, and gives their number. Constant values never give a divisor of 0.
  Scaler fit(const Summary& summary, std::span<double> values, std::int64_t zeros = 0) const;

 private:
  using Ends = std::pair<double, double>;

  Type type_;
  Value written_;
  Ends range_;
  std::optional<Ends> bounds_;
  double divide_by_ = 1;
};

}  // namespace lamina
