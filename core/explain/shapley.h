#pragma once

#include <span>
#include <vector>

#include "explain/mixer.h"

namespace lamina {

/// Each row's prediction as a base, and a share for each raw column.
struct ShapleyValues {
  std::vector<double> bases;
  /// [row][column].
  std::vector<double> values;
  /// How many background rows were used, and how many orders of the columns were sampled for each row. `orders` is 0
  /// where the values are exact.
  std::int64_t background_rows = 0;
  std::int64_t orders = 0;
};

/// Explains the mixer's first rows, each in the output that `outputs` names for it. A column that is left out of a
/// coalition takes its values from the background, which is the mixer's other rows, or these if it has no others.
/// `predictions` is [row][output] for all of the mixer's rows. With 0 for `orders` it chooses how many to sample, and
/// goes through all coalitions where that is cheap.
ShapleyValues shapley_values(const Mixer& mixer, std::span<const double> predictions,
                             std::span<const std::size_t> outputs, std::int64_t orders);

}  // namespace lamina
