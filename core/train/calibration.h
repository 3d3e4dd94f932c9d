#pragma once

#include <cstdint>
#include <span>

namespace lamina {

/// The `Preprocessing::temperature` with the least log loss on held-out rows. `probabilities` is [row][class]. The
/// fewer the rows, the nearer it stays to 1.
double fit_temperature(std::span<const double> probabilities, std::span<const std::int32_t> labels);

}  // namespace lamina
