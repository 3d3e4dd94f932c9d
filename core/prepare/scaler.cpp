#include "prepare/scaler.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "metrics/selection.h"
#include "prepare/data_options.h"

namespace lamina {
namespace {

constexpr std::int64_t most_knots = 256;

/// The inverse of the normal distribution function. Tukey's lambda distribution gives a first guess, and Halley's
/// method refines it. It works on the lower tail, where `erfc` is precise.
double normal_quantile(double share) {
  if (share > 0.5) return -normal_quantile(1 - share);
  double x = 4.91 * (std::pow(share, 0.14) - std::pow(1 - share, 0.14));
  for (double step = 1; std::abs(step) > 1e-6;) {
    const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    const double newton = (std::erfc(-x / std::numbers::sqrt2) / 2 - share) / density;
    step = newton / (1 + x * newton / 2);
    x -= step;
  }
  return x;
}

inline double clipped_smoothly(double z) {
  // The square of a still larger number could overflow, and the result no longer changes.
  constexpr double largest = 1e9;
  z = z < -largest ? -largest : z;
  z = z > largest ? largest : z;
  return z / std::sqrt(1 + z * z / (Scaler::bound * Scaler::bound));
}

Scaler fit_standard(const Summary& summary) {
  if (summary.low == summary.high) return {summary.low, 1};
  return {summary.mean, summary.squares > 0 ? std::sqrt(summary.squares / static_cast<double>(summary.count)) : 1};
}

std::optional<std::pair<double, double>> ends_of(const Value& normalizer, const char* key) {
  const Value* ends = normalizer.find(key);
  if (ends == nullptr || ends->is_null()) return std::nullopt;
  if (ends->items().size() != 2 || ends->items()[0].number() >= ends->items()[1].number()) {
    throw InputError(ends->location, fmt::format("'{}' of MinMax must be two numbers, the smaller first.", key));
  }
  return std::pair(ends->items()[0].number(), ends->items()[1].number());
}

/// The index of the value of this rank among sorted values whose `zeros` are left out, or -1 if it is one of those.
std::int64_t place_beside_zeros(std::int64_t rank, std::int64_t negatives, std::int64_t zeros) {
  return rank < negatives ? rank : rank < negatives + zeros ? -1 : rank - zeros;
}

std::int64_t count_negatives(std::span<const double> values) {
  return std::ranges::count_if(values, [](double value) { return value < 0; });
}

/// Equal values share one knot, at the middle of their ranks.
Scaler fit_quantiles(std::span<double> values, std::int64_t zeros) {
  std::ranges::sort(values);
  const std::int64_t size = std::ssize(values) + zeros, negatives = count_negatives(values);
  const auto at = [&](std::int64_t rank) {
    const std::int64_t place = place_beside_zeros(rank, negatives, zeros);
    return place < 0 ? 0 : values[place];
  };
  if (at(0) == at(size - 1)) return {at(0), 1};
  const std::int64_t count = std::min(most_knots, size);
  Scaler scaler;
  for (std::int64_t i = 0; i < count; ++i) {
    const double knot = at(i * (size - 1) / (count - 1));
    if (!scaler.knots.empty() && knot == scaler.knots.back()) continue;
    const auto [first, last] = std::equal_range(values.begin(), values.end(), knot);
    const std::int64_t below = first - values.begin() + (knot > 0 ? zeros : 0);
    const std::int64_t equal = last - first + (knot == 0 ? zeros : 0);
    const double rank = static_cast<double>(below) + static_cast<double>(equal) / 2;
    scaler.knots.push_back(knot);
    scaler.levels.push_back(normal_quantile(rank / static_cast<double>(size)));
  }
  return scaler;
}

double quantile(std::span<double> values, std::int64_t zeros, double share) {
  const std::int64_t rank = std::llround(share * static_cast<double>(std::ssize(values) + zeros - 1));
  const std::int64_t place = zeros == 0 ? rank : place_beside_zeros(rank, count_negatives(values), zeros);
  return place < 0 ? 0 : value_of_rank(values, place);
}

/// Where the interquartile range is 0, as for counts that are mostly 0, the divisor is the median distance of the other
/// values from the median.
Scaler fit_robust(std::span<double> values, std::int64_t zeros) {
  Scaler scaler{.offset = quantile(values, zeros, 0.5), .curve = Scaler::Curve::smooth_clip};
  scaler.divisor = quantile(values, zeros, 0.75) - quantile(values, zeros, 0.25);
  if (scaler.divisor > 1e-12 * std::abs(scaler.offset)) return scaler;
  std::vector<double> distances(scaler.offset == 0 ? 0 : zeros, std::abs(scaler.offset));
  for (const double value : values) {
    if (const double distance = std::abs(value - scaler.offset); distance > scaler.divisor)
      distances.push_back(distance);
  }
  scaler.divisor = distances.empty() ? 1 : quantile(distances, 0, 0.5);
  return scaler;
}

/// A value at prediction time may be far below the least in training, or even 0, so `least` bounds the logarithm.
Scaler fit_logarithm(const Summary& summary, std::span<double> values, std::int64_t zeros) {
  const double shift = summary.low > 0 ? 0 : 1;
  std::vector<double> logarithms;
  logarithms.reserve(values.size());
  for (const double value : values) logarithms.push_back(std::log(value + shift));
  Summary all = Summary::of(logarithms);
  all.merge({.count = zeros, .low = 0, .high = 0});
  Scaler scaler = fit_standard(all);
  scaler.curve = Scaler::Curve::logarithm;
  scaler.shift = shift;
  scaler.least = (summary.low + shift) / 100;
  return scaler;
}

double interpolate(const std::vector<double>& from, const std::vector<double>& to, double x) {
  if (std::isnan(x)) return x;
  if (x <= from.front()) return to.front();
  if (x >= from.back()) return to.back();
  const auto i = std::ranges::upper_bound(from, x) - from.begin();
  return std::lerp(to[i - 1], to[i], (x - from[i - 1]) / (from[i] - from[i - 1]));
}

}  // namespace

double Scaler::apply_curve(double x) const {
  if (!knots.empty()) return interpolate(knots, levels, x);
  if (curve == Curve::logarithm) return (std::log(std::max(x + shift, least)) - offset) / divisor;
  return clipped_smoothly((x - offset) / divisor);
}

void Scaler::apply(std::span<double> values) const {
  // At -O2, compilers vectorise only loops whose length is a known multiple of the vectors'.
  const std::size_t whole = knots.empty() && curve == Curve::smooth_clip ? values.size() / 8 * 8 : 0;
  // Unlike the members, these copies cannot alias `values`, so the loop need not load them again after each store.
  const double centre = offset, spread = divisor;
  for (std::size_t i = 0; i < whole; ++i) values[i] = clipped_smoothly((values[i] - centre) / spread);
  for (double& value : values.subspan(whole)) value = apply(value);
}

double Scaler::invert_curve(double y) const {
  return knots.empty() ? std::exp(y * divisor + offset) - shift : interpolate(levels, knots, y);
}

Normalizer::Normalizer(const Value& given)
    : type_(static_cast<Type>(find_component(given, normalizer_specs(), "normalizer"))),
      written_(resolve_component(given, normalizer_specs(), "normalizer")),
      range_(ends_of(written_, "range").value_or(Ends(0, 1))),
      bounds_(ends_of(written_, "bounds")) {
  if (type_ == Type::scale) divide_by_ = written_.at("divide_by").number();
}

Normalizer Normalizer::for_targets(const Value& given) {
  Normalizer normalizer(given);
  if (normalizer.type() != Type::robust) return normalizer;
  throw InputError(given.location,
                   "Robust clips, so it cannot scale targets. For outlying targets, use the loss Huber or MAE.");
}

Scaler Normalizer::fit(const Summary& summary, std::span<double> values, std::int64_t zeros) const {
  if (!needs_values() || summary.count == 0) return {0, divide_by_};
  if (type_ == Type::standard) return fit_standard(summary);
  if (type_ == Type::quantile) return fit_quantiles(values, zeros);
  if (type_ == Type::robust) return fit_robust(values, zeros);
  if (type_ == Type::log) return fit_logarithm(summary, values, zeros);
  const auto [low, high] = bounds_.value_or(Ends(summary.low, summary.high));
  const auto [bottom, top] = range_;
  const double divisor = (high > low ? high - low : 1) / (top - bottom);
  return {low - bottom * divisor, divisor};
}

}  // namespace lamina
