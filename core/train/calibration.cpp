#include "train/calibration.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace lamina {
namespace {

constexpr std::size_t most_values = 1 << 19;
/// Of the normal prior on the temperature's logarithm. Without one, rows that are all right would drive it to 0.
constexpr double prior_deviation = 0.3;
constexpr double widest_logarithm = 1.5;
constexpr int halvings = 12;

}  // namespace

double fit_temperature(std::span<const double> probabilities, std::span<const std::int32_t> labels) {
  const std::size_t classes = probabilities.size() / labels.size();
  const std::size_t rows = std::min(labels.size(), std::max<std::size_t>(most_values / classes, 2000));
  std::vector<double> logits;
  double of_labels = 0;
  for (std::size_t i = 0; i < rows; ++i) {
    const std::size_t row = i * labels.size() / rows;
    for (const double probability : probabilities.subspan(row * classes, classes))
      logits.push_back(std::log(std::max(probability, 1e-30)));
    of_labels += logits[i * classes + labels[row]];
  }
  // The slope of the summed loss and the prior, by the logarithm of the power.
  const auto slope = [&](double logarithm) {
    const double power = std::exp(logarithm);
    double expected = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      double total = 0;
      double moment = 0;
      for (const double logit : std::span(logits).subspan(row * classes, classes)) {
        const double share = std::exp(power * logit);
        total += share;
        moment += share * logit;
      }
      expected += moment / total;
    }
    return power * (expected - of_labels) + logarithm / (prior_deviation * prior_deviation);
  };
  double low = -widest_logarithm;
  double high = widest_logarithm;
  for (int i = 0; i < halvings; ++i) {
    const double middle = (low + high) / 2;
    (slope(middle) < 0 ? low : high) = middle;
  }
  return std::exp(-(low + high) / 2);
}

}  // namespace lamina
