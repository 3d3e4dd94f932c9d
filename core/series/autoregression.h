#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace lamina::series {

/// For each step of the horizon, least squares of `values[place + step]` on the values before each of the rising
/// `places`: a constant, then a weight for each past value, the latest first. Akaike's criterion chooses how many, up
/// to `lags`.
std::vector<std::vector<double>> fit_autoregression(std::span<const double> values,
                                                    std::span<const std::int64_t> places, int lags, int horizon);

double apply_autoregression(std::span<const double> weights, std::span<const double> values, std::int64_t place);

}  // namespace lamina::series
