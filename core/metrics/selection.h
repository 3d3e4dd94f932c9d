#pragma once

#include <cstdint>
#include <span>

namespace lamina {

/// The value that would stand at `rank` if `values` were sorted. They have no NaN, and may be reordered.
double value_of_rank(std::span<double> values, std::int64_t rank);

}  // namespace lamina
