// The checks of an optimizer that call its formulas directly.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "conformance/checks.h"
#include "model/optimizer.h"

namespace lamina::conformance {
namespace {

constexpr int descent_steps = 20;

/// The optimizer with its defaults, on weights whose gradient is `steepness` times themselves.
template <class S> std::vector<double> descend(const Optimizer& optimizer, double steepness) {
  std::vector<S> weights = {1, -1, 0.25, -3, 0.5, 2, -0.125, 7, -5};
  std::vector<std::vector<S>> values(optimizer.state_names.size(), std::vector<S>(weights.size()));
  std::vector<void*> state;
  for (std::vector<S>& each : values) state.push_back(each.data());
  std::vector<S> gradients(weights.size());
  for (int step = 1; step <= descent_steps; ++step) {
    std::ranges::transform(weights, gradients.begin(), [&](S weight) { return static_cast<S>(steepness * weight); });
    optimizer.update(0, {0, sizeof(S) == sizeof(double) ? LAMINA_FLOAT64 : LAMINA_FLOAT32, LAMINA_UPDATE_WEIGHTS, 0,
                         std::ssize(weights), step, optimizer.rates.lr, optimizer.rates.momentum, 1, weights.data(),
                         gradients.data(), state.data()});
  }
  return {weights.begin(), weights.end()};
}

double sum_of_squares(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return sum;
}

Optimizer with_defaults(const Plugin& plugin, const Registry& registry) {
  return build_optimizer(registry, plugin.spec.type, {});
}

}  // namespace

void check_unused_weights(const Plugin& plugin, const Registry& registry) {
  const Optimizer optimizer = with_defaults(plugin, registry);
  if (!keeps_zeros(optimizer, false) || !keeps_zeros(optimizer, true))
    throw RunError("A weight of 0 must stay 0 while its gradient is 0. Does the formula divide 0 by 0?");
}

void check_descent(const Plugin& plugin, const Registry& registry) {
  const Optimizer optimizer = with_defaults(plugin, registry);
  const double start = sum_of_squares(descend<double>(optimizer, 0));
  const double exact = sum_of_squares(descend<double>(optimizer, 1));
  const double single = sum_of_squares(descend<float>(optimizer, 1));
  if (!(exact < start)) {
    throw RunError(
        fmt::format("With its defaults, {} steps take a sum of squares from {:.6g} to {:.6g}. Is a sign wrong?",
                    descent_steps, start, exact));
  }
  if (!(std::abs(single - exact) <= 1e-3 * start))
    throw RunError(fmt::format("A sum of squares ends at {:.6g} in float, and at {:.6g} in double.", single, exact));
}

void check_tiny_gradients(const Plugin& plugin, const Registry& registry) {
  const Optimizer optimizer = with_defaults(plugin, registry);
  for (const double steepness : {1e-10, 1e-25, 1e-42}) {
    if (!std::isfinite(sum_of_squares(descend<float>(optimizer, steepness))))
      throw RunError(fmt::format("With gradients of about {:g}, a weight does not stay finite in float.", steepness));
  }
}

}  // namespace lamina::conformance
