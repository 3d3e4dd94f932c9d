#include "metrics/error_scale.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <numeric>

#include "base/parallel.h"
#include "metrics/metrics.h"

namespace lamina {
namespace {

constexpr int folds = 5;
constexpr std::size_t bins = 16;
constexpr int most_rounds = 100;
constexpr int patience = 10;
constexpr double rate = 0.2;
/// Shrinks each side of a step toward 0, as if it had this many further rows that fit perfectly.
constexpr double prior_rows = 10;
/// An error counts as at most this many times its likely size, so that one outlier cannot decide where a step goes.
constexpr double largest_ratio = 5;
/// Numbers that differ by less than this share count as equal.
constexpr double rounding = 1e-6;

/// One known number, cut at its quantiles.
struct Binned {
  explicit Binned(std::vector<double> values) : bin_of(values.size()) {
    std::vector<double> sorted = values;
    std::ranges::sort(sorted);
    for (std::size_t bin = 1; bin < bins; ++bin) {
      const double below = sorted[sorted.size() * bin / bins];
      // An edge between two clearly different values leaves room for the rounding of another device.
      const auto above = std::ranges::upper_bound(sorted, below + rounding * std::abs(below));
      if (above == sorted.end()) break;
      const double edge = (below + *above) / 2;
      if (edges.empty() || edges.back() < edge) edges.push_back(edge);
    }
    for (std::size_t row = 0; row < values.size(); ++row)
      bin_of[row] = static_cast<std::uint8_t>(std::ranges::lower_bound(edges, values[row]) - edges.begin());
  }

  std::vector<double> edges;
  std::vector<std::uint8_t> bin_of;
};

struct Stump {
  int place = 0;
  /// The last bin of the lower side.
  std::size_t bin = 0;
  double below = 0, above = 0;

  double change(std::span<const Binned> numbers, std::size_t row) const {
    return numbers[place].bin_of[row] > bin ? above : below;
  }
};

/// Fits the Laplace likelihood on all rows but those of one fold.
struct Booster {
  /// Returns the loss on the fold's own rows.
  double advance(std::span<const Binned> numbers, std::span<const double> errors) {
    const Stump& stump = stumps.emplace_back(best_stump(numbers, errors));
    double loss = 0;
    for (std::size_t row = 0; row < errors.size(); ++row) {
      logarithms[row] += stump.change(numbers, row);
      if (is_held_out(row)) loss += logarithms[row] + errors[row] * std::exp(-logarithms[row]);
    }
    return loss;
  }

  Stump best_stump(std::span<const Binned> numbers, std::span<const double> errors) const {
    std::vector<double> slopes(errors.size()), weights(errors.size());
    for (std::size_t row = 0; row < errors.size(); ++row) {
      weights[row] = is_held_out(row) ? 0 : 1;
      slopes[row] = weights[row] * (std::min(errors[row] * std::exp(-logarithms[row]), largest_ratio) - 1);
    }
    const double all_slopes = std::reduce(slopes.begin(), slopes.end());
    const double all_rows = std::reduce(weights.begin(), weights.end());
    Stump best;
    double best_gain = 0;
    for (int place = 0; place < std::ssize(numbers); ++place) {
      std::array<double, bins> sums{}, counts{};
      for (std::size_t row = 0; row < errors.size(); ++row) {
        sums[numbers[place].bin_of[row]] += slopes[row];
        counts[numbers[place].bin_of[row]] += weights[row];
      }
      double sum = 0, count = 0;
      for (std::size_t bin = 0; bin < numbers[place].edges.size(); ++bin) {
        sum += sums[bin];
        count += counts[bin];
        const double below = sum / (count + prior_rows), above = (all_slopes - sum) / (all_rows - count + prior_rows);
        const double gain = below * sum + above * (all_slopes - sum);
        if (gain <= best_gain * (1 + rounding)) continue;
        best_gain = gain;
        best = {place, bin, rate * below, rate * above};
      }
    }
    return best;
  }

  bool is_held_out(std::size_t row) const { return row % folds == fold; }

  std::size_t fold;
  std::vector<double> logarithms;
  std::vector<Stump> stumps = {};
};

/// Returns the number of rounds that was best.
int boost(std::span<Booster> boosters, std::span<const Binned> numbers, std::span<const double> errors) {
  double best_loss = HUGE_VAL;
  int best = 0;
  for (int round = 1; round <= std::min(most_rounds, best + patience); ++round) {
    std::array<double, folds> losses{};
    parallel_for(folds, [&](std::int64_t fold) { losses[fold] = boosters[fold].advance(numbers, errors); });
    const double loss = std::reduce(losses.begin(), losses.end());
    if (loss >= best_loss) continue;
    best_loss = loss;
    best = round;
  }
  return best;
}

}  // namespace

double ErrorScale::operator()(std::span<const double> known) const {
  double sum = logarithm;
  for (const Step& step : steps) sum += known[step.place] > step.edge ? step.change : 0;
  return std::exp(sum);
}

FittedErrorScale fit_error_scale(std::span<const double> known, std::span<const double> errors) {
  const std::size_t width = known.size() / errors.size();
  std::vector<Binned> numbers;
  for (std::size_t place = 0; place < width; ++place) numbers.emplace_back(column_of(known, place, width));
  const double mean = mean_of(errors);
  const double start = mean > 0 ? std::log(mean) : 0;
  std::vector<Booster> boosters;
  while (boosters.size() < folds) boosters.push_back({boosters.size(), std::vector(errors.size(), start)});
  const int rounds = boost(boosters, numbers, errors);

  // The saved scale is the geometric mean of the folds' scales.
  FittedErrorScale fitted{{start}, std::vector(errors.size(), start)};
  std::map<std::pair<int, std::size_t>, double> changes;
  for (const Booster& booster : boosters) {
    for (const Stump& stump : std::span(booster.stumps).first(rounds)) {
      fitted.scale.logarithm += stump.below / folds;
      if (stump.above != stump.below) changes[{stump.place, stump.bin}] += (stump.above - stump.below) / folds;
      for (std::size_t row = booster.fold; row < errors.size(); row += folds)
        fitted.held_out[row] += stump.change(numbers, row);
    }
  }
  for (const auto& [key, change] : changes)
    fitted.scale.steps.push_back({key.first, numbers[key.first].edges[key.second], change});
  for (double& size : fitted.held_out) size = std::exp(size);
  return fitted;
}

}  // namespace lamina
