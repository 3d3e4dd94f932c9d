#include "metrics/conformal.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace lamina {
namespace {

/// `share` goes from 0 at the first value to 1 at the last.
double interpolate(std::span<const double> values, double share) {
  const double place = std::clamp(share, 0.0, 1.0) * static_cast<double>(values.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(place), values.size() - 2);
  return std::lerp(values[below], values[below + 1], place - static_cast<double>(below));
}

}  // namespace

ConformalBand::ConformalBand(std::span<const double> known, std::span<const double> truth, std::size_t most_fitted_rows,
                             int quantiles)
    : rows_(std::ssize(truth)), is_never_negative_(std::ranges::min(truth) >= 0) {
  const std::size_t width = known.size() / truth.size();
  const std::size_t stride = (truth.size() + most_fitted_rows - 1) / most_fitted_rows;
  const auto known_of = [&](std::size_t row) { return known.subspan(row * width, width); };
  // In the order of the targets, every stride and every fold is a fair sample, however the rows were listed.
  std::vector<std::size_t> order(truth.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t row) { return std::pair(truth[row], known_of(row)[0]); });
  std::vector<double> some, sizes;
  for (std::size_t i = 0; i < order.size(); i += stride) {
    const std::span<const double> own = known_of(order[i]);
    some.insert(some.end(), own.begin(), own.end());
    sizes.push_back(std::abs(truth[order[i]] - own[0]));
  }
  const FittedErrorScale fitted = fit_error_scale(some, sizes);
  scale_ = fitted.scale;
  std::vector<double> ratios;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const std::span<const double> own = known_of(order[i]);
    ratios.push_back((truth[order[i]] - own[0]) / (i % stride == 0 ? fitted.held_out[i / stride] : scale_(own)));
  }
  std::ranges::sort(ratios);
  for (int i = 0; i < quantiles; ++i)
    ratios_.push_back(interpolate(ratios, (1 - std::cos(std::numbers::pi * i / (quantiles - 1))) / 2));
}

ConformalBand::ConformalBand(const Value& stored, int known)
    : scale_{stored.at("log_size").number()},
      rows_(stored.at("rows").integer()),
      is_never_negative_(stored.at("never_negative").boolean()) {
  const auto require = [&](bool holds) {
    if (!holds) throw InputError(stored.location, "The file is damaged: its 'intervals' are not valid.");
  };
  for (const Value& step : stored.at("steps").items()) {
    const std::vector<Value>& parts = step.items();
    require(parts.size() == 3 && parts[0].integer() >= 0 && parts[0].integer() < known);
    scale_.steps.push_back({static_cast<int>(parts[0].integer()), parts[1].number(), parts[2].number()});
  }
  for (const Value& ratio : stored.at("ratios").items()) ratios_.push_back(ratio.number());
  require(rows_ > 1 && rows_ < INT64_MAX && ratios_.size() > 1);
}

Value ConformalBand::stored() const {
  Value steps = Value::list();
  for (const auto& [place, edge, change] : scale_.steps) steps.push_back(Value::list({place, edge, change}));
  return Value::map({{"rows", rows_},
                     {"log_size", scale_.logarithm},
                     {"steps", std::move(steps)},
                     {"ratios", value_list(ratios_)},
                     {"never_negative", is_never_negative_}});
}

/// A new ratio falls below the k-th of n others with the chance k / (n + 1).
double ConformalBand::ratio_at(double level) const {
  const auto rows = static_cast<double>(rows_);
  const double share = std::clamp((level * (rows + 1) - 1) / (rows - 1), 0.0, 1.0);
  return interpolate(ratios_, std::acos(1 - 2 * share) / std::numbers::pi);
}

Interval ConformalBand::interval(std::span<const double> known, double share) const {
  const double prediction = known[0], size = scale_(known);
  const double lower = prediction + size * ratio_at((1 - share) / 2);
  const double upper = prediction + size * ratio_at((1 + share) / 2);
  return {std::min(prediction, is_never_negative_ ? std::max(lower, 0.0) : lower), std::max(prediction, upper)};
}

}  // namespace lamina
