#include "series/autoregression.h"

#include <algorithm>
#include <cmath>

namespace lamina::series {
namespace {

using Matrix = std::vector<std::vector<double>>;

/// The most past values that a fit uses, which keeps the baseline far cheaper than the model.
constexpr std::int64_t most_order = 64;

/// Sums over windows of `order` past values and then those to forecast. An index counts from a window's oldest value.
struct WindowSums {
  /// Most windows overlap their neighbours but for one value. So the sum for two indices is that for the two before
  /// them, corrected at the ends of each run of windows, and only the sums with index 0 take a pass over all.
  WindowSums(const std::vector<double>& values, std::span<const std::int64_t> places, std::size_t order,
             std::size_t length)
      : plain(length), squares(length), products(std::max<std::size_t>(order, 1), std::vector<double>(length)) {
    for (std::size_t i = 0; i < places.size(); ++i) {
      const double* window = values.data() + places[i] - order;
      for (std::size_t b = 0; b < length; ++b) products[0][b] += window[0] * window[b];
      plain[0] += window[0];
      if (i == 0 || places[i - 1] + 1 != places[i]) add_end(window, -1);
      if (i + 1 == places.size() || places[i] + 1 != places[i + 1]) add_end(window + 1, 1);
    }
    squares[0] = products[0][0];
    for (std::size_t b = 1; b < length; ++b) {
      plain[b] += plain[b - 1];
      squares[b] += squares[b - 1];
    }
    for (std::size_t a = 1; a < order; ++a) {
      for (std::size_t b = a; b < length; ++b) products[a][b] += products[a - 1][b - 1];
    }
  }

  void add_end(const double* window, double sign) {
    for (std::size_t b = 1; b < plain.size(); ++b) {
      plain[b] += sign * window[b - 1];
      squares[b] += sign * window[b - 1] * window[b - 1];
    }
    for (std::size_t a = 1; a < products.size(); ++a) {
      for (std::size_t b = a; b < plain.size(); ++b) products[a][b] += sign * window[a - 1] * window[b - 1];
    }
  }

  std::vector<double> plain, squares;
  /// [a][b], for a past value a and any b from a on.
  Matrix products;
};

/// Makes the next row of a Cholesky factor from that row of the lower triangle. A term that those before it explain
/// becomes 0.
void factorize_row(const Matrix& factor, std::vector<double>& row) {
  const double size = row.back();
  for (std::size_t j = 0; j < factor.size(); ++j) {
    for (std::size_t k = 0; k < j; ++k) row[j] -= row[k] * factor[j][k];
    row[j] = factor[j][j] > 0 ? row[j] / factor[j][j] : 0;
    row.back() -= row[j] * row[j];
  }
  row.back() = row.back() > 1e-12 * std::abs(size) ? std::sqrt(row.back()) : 0;
}

/// Chooses the number of terms by Akaike's criterion. In the factor's last row, the square of each entry is what its
/// term removes from the squared error, and the square of the last entry is the error that remains.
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

Matrix fit_autoregression(std::span<const double> values, std::span<const std::int64_t> places, int lags, int horizon) {
  const std::size_t order = std::min({std::int64_t{lags}, most_order, std::ssize(places) / 4});
  const auto windows = static_cast<double>(places.size());
  // A series far from 0 would otherwise lose its digits in the sums.
  const double origin = values[places.front()];
  std::vector<double> centred(values.begin(), values.end());
  for (double& value : centred) value -= origin;
  const WindowSums sums(centred, places, order, order + horizon);

  Matrix factor = {{std::sqrt(windows)}};
  // The row of the value at `index`, against the terms that the factor has so far and then against itself.
  const auto next_row = [&](std::size_t index) {
    std::vector<double> row = {sums.plain[index]};
    for (std::size_t lag = 1; lag < factor.size(); ++lag)
      row.push_back(sums.products[std::min(index, order - lag)][std::max(index, order - lag)]);
    row.push_back(sums.squares[index]);
    factorize_row(factor, row);
    return row;
  };
  for (std::size_t lag = 1; lag <= order; ++lag) factor.push_back(next_row(order - lag));

  Matrix fits;
  for (int step = 0; step < horizon; ++step) {
    std::vector<double>& weights = fits.emplace_back(next_row(order + step));
    weights.resize(best_term_count(weights, windows));
    for (std::size_t j = weights.size(); j-- > 0;) {
      for (std::size_t i = j + 1; i < weights.size(); ++i) weights[j] -= factor[i][j] * weights[i];
      weights[j] = factor[j][j] > 0 ? weights[j] / factor[j][j] : 0;
    }
    weights[0] += origin;
    for (std::size_t lag = 1; lag < weights.size(); ++lag) weights[0] -= weights[lag] * origin;
  }
  return fits;
}

double apply_autoregression(std::span<const double> weights, std::span<const double> values, std::int64_t place) {
  double sum = weights[0];
  for (std::size_t lag = 1; lag < weights.size(); ++lag) sum += weights[lag] * values[place - lag];
  return sum;
}

}  // namespace lamina::series
