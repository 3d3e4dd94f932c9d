#include "base/ensemble_mean.h"

#include <algorithm>

namespace lamina {

void EnsembleMean::add(std::span<const double> values, double weight, std::span<const std::size_t> places) {
  const std::size_t rows = places.empty() ? total_weights_.size() : places.size();
  if (values.empty()) return;
  const std::size_t width = values.size() / rows;
  sums_.resize(total_weights_.size() * width);
  for (std::size_t i = 0; i < rows; ++i) {
    const std::size_t row = places.empty() ? i : places[i];
    total_weights_[row] += weight;
    for (std::size_t j = 0; j < width; ++j) sums_[row * width + j] += weight * values[i * width + j];
  }
}

std::vector<double>& EnsembleMean::finish() {
  const std::size_t width = sums_.empty() ? 0 : sums_.size() / total_weights_.size();
  for (std::size_t row = 0; row < total_weights_.size(); ++row) {
    for (std::size_t j = 0; j < width; ++j) sums_[row * width + j] /= total_weights_[row];
  }
  return sums_;
}

void EnsembleMean::clear() {
  std::ranges::fill(total_weights_, 0);
  sums_.clear();
}

}  // namespace lamina
