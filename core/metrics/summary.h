#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace lamina {

double mean_of(std::span<const double> values);

/// What fitting needs to know of a column's cells. Those of several sets of rows can be merged.
struct Summary {
  /// The number of cells that are not missing.
  std::int64_t count = 0;
  std::int64_t missing = 0;
  double mean = 0;
  /// The sum of the squared distances from the mean.
  double squares = 0;
  double low = INFINITY;
  double high = -INFINITY;
  /// A column of categories has the number of cells of each, instead of the four statistics above.
  std::vector<std::int64_t> counts = {};

  /// `values` has no NaN.
  static Summary of(std::span<const double> values, std::int64_t missing = 0);
  /// A code below 0 is a missing cell. `counts` must have its size.
  void add_category(std::int32_t code);
  void merge(const Summary& other);
};

}  // namespace lamina
