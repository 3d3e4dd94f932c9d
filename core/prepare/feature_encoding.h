#pragma once

// What a Feature makes of its cells. Whole tables and single rows both go through these, so that they agree exactly.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "prepare/preprocessing.h"

namespace lamina::tables {

/// Whether a float32 tells this column's values apart finely enough. If so, a float32 model reads them as float32, and
/// so predicts alike from a small table, a large one (which holds floats) and an exported graph's input.
inline bool suits_float(const Feature& feature) {
  constexpr double most_spreads_from_zero = 1000;
  if (feature.scaler.curve == Scaler::Curve::logarithm) return feature.type == ColumnType::number;
  const std::vector<double>& knots = feature.scaler.knots;
  const double size = std::abs(knots.empty() ? feature.scaler.offset : knots.front());
  const double spread = knots.empty() ? feature.scaler.divisor : knots.back() - knots.front();
  return feature.type == ColumnType::number && size <= most_spreads_from_zero * spread;
}

/// Writes the inputs for each of `values`, which it overwrites. Those of value i start at `out + i * stride`.
template <class T> void encode_numbers(const Feature& feature, std::span<double> values, T* out, int stride) {
  if (suits_float(feature)) {
    for (double& value : values) value = static_cast<T>(value);
  }
  const auto write_input = [&](std::size_t place, auto input_of) {
    for (std::size_t i = 0; i < values.size(); ++i) out[i * stride + place] = static_cast<T>(input_of(values[i]));
  };
  // The inputs are the scaled value, a sine and a cosine for each period, and the flag of a gap.
  if (feature.flags_missing) write_input(1 + 2 * feature.periods.size(), [](double x) { return std::isnan(x); });
  for (double& value : values) value = std::isnan(value) ? feature.fill : value;
  for (std::size_t i = 0; i < feature.periods.size(); ++i) {
    const auto angle = [&](double value) { return 2 * std::numbers::pi * value / feature.periods[i]; };
    write_input(1 + 2 * i, [&](double value) { return std::sin(angle(value)); });
    write_input(2 + 2 * i, [&](double value) { return std::cos(angle(value)); });
  }
  feature.scaler.apply(values);
  write_input(0, [](double value) { return value; });
}

/// `place` is among the feature's categories, and is -1 for a missing or an unknown one.
template <class T> void encode_category(const Feature& feature, std::int32_t place, bool is_missing, T* out) {
  std::fill_n(out, feature.width(), T{0});
  if (feature.as_index) *out = static_cast<T>(place + 1);
  if (!feature.as_index && place >= 0) out[place] = 1;
  if (feature.flags_missing) out[feature.width() - 1] = is_missing;
}

}  // namespace lamina::tables
