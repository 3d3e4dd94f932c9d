#include "metrics/selection.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "base/sample_store.h"

namespace lamina {
namespace {

constexpr std::int64_t sample_size = 8192;
/// The standard deviation of a rank in the sample is at most half the root of its size, and this is over four of those.
constexpr std::int64_t sample_margin = 192;

double select_in_place(std::span<double> values, std::int64_t rank) {
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

/// Floyd and Rivest's selection: a sample gives two bounds, and one pass keeps the few values between them. Returns
/// nothing if the wanted value turns out to lie outside the bounds.
std::optional<double> select_by_sample(std::span<const double> values, std::int64_t rank) {
  const std::int64_t count = std::ssize(values), middle = rank * sample_size / count;
  std::vector<double> sample;
  for (const std::int64_t pick : spread_picks(count, sample_size)) sample.push_back(values[pick]);
  const double low = middle < sample_margin ? -HUGE_VAL : select_in_place(sample, middle - sample_margin);
  const double high =
      middle + sample_margin >= sample_size ? HUGE_VAL : select_in_place(sample, middle + sample_margin);
  std::vector<double> between;
  std::int64_t below = 0, at_low = 0, at_high = 0;
  for (const double value : values) {
    // A branch on either comparison would often be mispredicted, so the only one is on their sum, which is nearly
    // always 1.
    const int is_below = static_cast<int>(value < low), is_above = static_cast<int>(value > high);
    below += is_below;
    if (is_below + is_above > 0) continue;
    value == low ? void(++at_low) : value == high ? void(++at_high) : between.push_back(value);
  }
  const std::int64_t place = rank - below - at_low;
  if (rank < below || place >= std::ssize(between) + at_high) return std::nullopt;
  return place < 0 ? low : place < std::ssize(between) ? select_in_place(between, place) : high;
}

}  // namespace

double value_of_rank(std::span<double> values, std::int64_t rank) {
  const std::optional<double> found =
      std::ssize(values) > 16 * sample_size ? select_by_sample(values, rank) : std::nullopt;
  return found ? *found : select_in_place(values, rank);
}

}  // namespace lamina
