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

/// Takes held-out rows a piece at a time, and keeps as many of them, evenly spread, as a calibration needs.
class CalibrationRows {
 public:
  CalibrationRows(std::size_t rows, std::size_t classes);

  /// The next rows. `probabilities` is [row][class].
  void add(std::span<const double> probabilities, std::span<const std::int32_t> labels);

  /// The calibration with the least log loss. The fewer the rows, the nearer the temperature stays to 1. It has
  /// factors only where the rows clearly show a shift between the classes, as class weights cause.
  Calibration fit() const;

 private:
  std::size_t rows_, classes_, wanted_;
  std::size_t seen_ = 0;
  std::vector<double> probabilities_;
  std::vector<std::int32_t> labels_;
};

}  // namespace lamina
