#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace lamina::series {

/// Least squares of `values[place + ahead]` on the values before each of `places`: a constant, then a weight for each
/// past value, the latest first. Akaike's criterion chooses how many, up to `lags`.
std::vector<double> fit_autoregression(std::span<const double> values, std::span<const std::int64_t> places, int lags,
                                       int ahead);

double apply_autoregression(std::span<const double> weights, std::span<const double> values, std::int64_t place);

}  // namespace lamina::series
