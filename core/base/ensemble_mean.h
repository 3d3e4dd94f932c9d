#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace lamina {

/// An ensemble's prediction: for each row, the weighted mean of its members' decoded outputs. Whatever scores,
/// predicts or forecasts with an ensemble averages here, so that all give the same numbers.
class EnsembleMean {
 public:
  explicit EnsembleMean(std::size_t rows) : total_weights_(rows) {}

  /// Adds one member's [row][output]. Weights are positive, and need not add up to 1. With `places`, the member has
  /// predicted only those rows.
  void add(std::span<const double> values, double weight = 1, std::span<const std::size_t> places = {});

  /// Ends the sum, and returns [row][output]. Every row must have had a member.
  std::vector<double>& finish();

  /// Starts again in the same memory.
  void clear();

 private:
  std::vector<double> total_weights_;
  std::vector<double> sums_;
};

}  // namespace lamina
