#include "prepare/scaler.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "prepare/data_options.h"

namespace lamina {
namespace {

constexpr std::size_t most_knots = 256;

double normal_quantile(double share) {
  double low = -8;
  double high = 8;
  for (int step = 0; step < 48; ++step) {
    const double middle = (low + high) / 2;
    (std::erfc(-middle / std::numbers::sqrt2) / 2 < share ? low : high) = middle;
  }
  return (low + high) / 2;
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

/// Equal values share one knot, at the middle of their ranks.
Scaler fit_quantiles(std::span<double> values) {
  std::ranges::sort(values);
  if (values.front() == values.back()) return {values.front(), 1};
  const std::size_t count = std::min(most_knots, values.size());
  Scaler scaler;
  for (std::size_t i = 0; i < count; ++i) {
    const double knot = values[i * (values.size() - 1) / (count - 1)];
    if (!scaler.knots.empty() && knot == scaler.knots.back()) continue;
    const auto [first, last] = std::equal_range(values.begin(), values.end(), knot);
    const double rank = static_cast<double>(first - values.begin()) + static_cast<double>(last - first) / 2;
    scaler.knots.push_back(knot);
    scaler.levels.push_back(normal_quantile(rank / static_cast<double>(values.size())));
  }
  return scaler;
}

}  // namespace

double Scaler::interpolate(const std::vector<double>& from, const std::vector<double>& to, double x) {
  if (std::isnan(x)) return x;
  if (x <= from.front()) return to.front();
  if (x >= from.back()) return to.back();
  const auto i = std::ranges::upper_bound(from, x) - from.begin();
  return std::lerp(to[i - 1], to[i], (x - from[i - 1]) / (from[i] - from[i - 1]));
}

Normalizer::Normalizer(const Value& given)
    : type_(static_cast<Type>(find_component(given, normalizer_specs(), "normalizer"))),
      written_(resolve_component(given, normalizer_specs(), "normalizer")),
      range_(ends_of(written_, "range").value_or(Ends(0, 1))),
      bounds_(ends_of(written_, "bounds")) {
  if (type_ == Type::scale) divide_by_ = written_.at("divide_by").number();
}

Scaler Normalizer::fit(const Summary& summary, std::span<double> some) const {
  if (!needs_values() || summary.count == 0) return {0, divide_by_};
  if (type_ == Type::standard) return fit_standard(summary);
  if (type_ == Type::quantile) return fit_quantiles(some);
  const auto [low, high] = bounds_.value_or(Ends(summary.low, summary.high));
  const auto [bottom, top] = range_;
  const double divisor = (high > low ? high - low : 1) / (top - bottom);
  return {low - bottom * divisor, divisor};
}

}  // namespace lamina
