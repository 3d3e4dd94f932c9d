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

/// Writes the inputs for each of `values`, which it may round in place. Those of value i start at `out + i * stride`.
template <class T> void encode_numbers(const Feature& feature, std::span<double> values, T* out, int stride) {
  if (suits_float(feature)) {
    for (double& value : values) value = static_cast<T>(value);
  }
  const auto write_input = [&](auto input_of) {
    for (std::size_t i = 0; i < values.size(); ++i) out[i * stride] = static_cast<T>(input_of(values[i]));
    ++out;
  };
  const auto filled = [&](double value) { return std::isnan(value) ? feature.fill : value; };
  write_input([&](double value) { return feature.scaler.apply(filled(value)); });
  for (const double period : feature.periods) {
    write_input([&](double value) { return std::sin(2 * std::numbers::pi * filled(value) / period); });
    write_input([&](double value) { return std::cos(2 * std::numbers::pi * filled(value) / period); });
  }
  if (feature.flags_missing) write_input([](double value) { return std::isnan(value); });
}

/// `place` is among the feature's categories, and is -1 for a missing or an unknown one.
template <class T> void encode_category(const Feature& feature, std::int32_t place, bool is_missing, T* out) {
  std::fill_n(out, feature.width(), T{0});
  if (feature.as_index) *out = static_cast<T>(place + 1);
  if (!feature.as_index && place >= 0) out[place] = 1;
  if (feature.flags_missing) out[feature.width() - 1] = is_missing;
}

}  // namespace lamina::tables
