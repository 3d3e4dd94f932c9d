#include "learner/row_gradient.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

/// The error of the formula grows with the square of the step, and that of rounding with its inverse. A millionth of
/// the column's scale keeps both near 1e-10, and seldom crosses a ReLU's kink.
double step_at(double x, const Scaler& scaler) {
  double scale = scaler.curve == Scaler::Curve::logarithm ? x + scaler.shift : scaler.divisor;
  if (const std::vector<double>& knots = scaler.knots; knots.size() > 1) {
    const auto above = std::clamp(std::ranges::upper_bound(knots, x), knots.begin() + 1, knots.end() - 1);
    scale = *above - *(above - 1);
  }
  return std::max({1e-6 * std::abs(scale), 1e-10 * std::abs(x), 1e-300});
}

}  // namespace

RowGradient::RowGradient(const std::shared_ptr<const ModelFile>& file)
    : inputs_(raw_inputs(*file)), predictor_(file, true) {}

void RowGradient::differentiate(std::span<const RawCell> row, std::span<double> gradient) const {
  std::vector<RawCell> moved(row.begin(), row.end());
  std::vector<double> below(gradient.size() / row.size()), above(below.size());
  predictor_.predict(row, below);
  std::ranges::fill(gradient, NAN);
  for (std::size_t input = 0; input < row.size(); ++input) {
    if (inputs_[input].type != ColumnType::number) continue;
    if (row[input].text != nullptr)
      throw InputError(fmt::format("For a gradient, give column '{}' as a number, not as text.", inputs_[input].name));
    const double x = row[input].number;
    if (std::isnan(x)) continue;
    const double step = step_at(x, *inputs_[input].scaler), low = x - step, high = x + step;
    moved[input].number = low;
    predictor_.predict(moved, below);
    moved[input].number = high;
    predictor_.predict(moved, above);
    moved[input].number = x;
    for (std::size_t output = 0; output < below.size(); ++output)
      gradient[output * row.size() + input] = (above[output] - below[output]) / (high - low);
  }
}

}  // namespace lamina
