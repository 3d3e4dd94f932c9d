#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/value.h"

namespace lamina {

/// A correction of a model's probabilities: each is raised to the power of 1 / temperature and multiplied by its
/// class's factor, and then they are made to add up again.
struct Calibration {
  double temperature = 1;
  /// Empty where all are 1.
  std::vector<double> factors = {};

  bool is_identity() const { return temperature == 1 && factors.empty(); }
  void apply(std::span<double> probabilities) const;

  /// Adds its keys to a stored map.
  void store(Value& into) const;
  static Calibration from_value(const Value& stored, std::size_t classes);
};

/// The calibration with the least log loss on held-out rows. `probabilities` is [row][class]. The fewer the rows, the
/// nearer the temperature stays to 1. It has factors only where the rows clearly show a shift between the classes, as
/// class weights cause.
Calibration fit_calibration(std::span<const double> probabilities, std::span<const std::int32_t> labels);

}  // namespace lamina
