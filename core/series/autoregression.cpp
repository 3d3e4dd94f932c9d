#include "series/autoregression.h"

#include <algorithm>
#include <cmath>

namespace lamina::series {
namespace {

using Matrix = std::vector<std::vector<double>>;

/// These keep the baseline far cheaper than the model.
constexpr std::int64_t most_order = 64;
constexpr std::int64_t most_windows = 10'000;

/// In place, on the lower triangle. A column that those before it explain becomes 0.
void factorize(Matrix& m) {
  for (std::size_t j = 0; j < m.size(); ++j) {
    const double size = m[j][j];
    for (std::size_t i = j; i < m.size(); ++i) {
      for (std::size_t k = 0; k < j; ++k) m[i][j] -= m[i][k] * m[j][k];
    }
    const double scale = m[j][j] > 1e-12 * size ? 1 / std::sqrt(m[j][j]) : 0;
    for (std::size_t i = j; i < m.size(); ++i) m[i][j] *= scale;
  }
}

/// The factor's last row holds the root of what each term takes from the squared error, and then of what is left.
std::size_t best_term_count(const std::vector<double>& last_row, double windows) {
  double error = 0, best_score = INFINITY;
  std::size_t best = 1;
  for (std::size_t terms = last_row.size() - 1; terms >= 1; --terms) {
    error += last_row[terms] * last_row[terms];
    const double score = windows * std::log(error) + 2 * static_cast<double>(terms);
    if (score > best_score) continue;
    best_score = score;
    best = terms;
  }
  return best;
}

}  // namespace

std::vector<double> fit_autoregression(std::span<const double> values, std::span<const std::int64_t> places, int lags,
                                       int ahead) {
  const std::size_t order = std::min({std::int64_t{lags}, most_order, std::ssize(places) / 4});
  const std::int64_t windows = std::min(std::ssize(places), most_windows);
  // A series far from 0 would otherwise lose its digits in the sums.
  const double origin = values[places.front()];
  std::vector<double> terms(order + 2, 1.0);
  Matrix sums(terms.size(), std::vector<double>(terms.size()));
  for (std::int64_t window = 0; window < windows; ++window) {
    const std::int64_t place = places[window * std::ssize(places) / windows];
    for (std::size_t lag = 1; lag <= order; ++lag) terms[lag] = values[place - lag] - origin;
    terms.back() = values[place + ahead] - origin;
    for (std::size_t i = 0; i < terms.size(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) sums[i][j] += terms[i] * terms[j];
    }
  }
  factorize(sums);
  std::vector<double> weights = sums.back();
  weights.resize(best_term_count(sums.back(), static_cast<double>(windows)));
  for (std::size_t j = weights.size(); j-- > 0;) {
    for (std::size_t i = j + 1; i < weights.size(); ++i) weights[j] -= sums[i][j] * weights[i];
    weights[j] = sums[j][j] > 0 ? weights[j] / sums[j][j] : 0;
  }
  weights[0] += origin;
  for (std::size_t lag = 1; lag < weights.size(); ++lag) weights[0] -= weights[lag] * origin;
  return weights;
}

double apply_autoregression(std::span<const double> weights, std::span<const double> values, std::int64_t place) {
  double sum = weights[0];
  for (std::size_t lag = 1; lag < weights.size(); ++lag) sum += weights[lag] * values[place - lag];
  return sum;
}

}  // namespace lamina::series
