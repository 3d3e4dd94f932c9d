#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sweep/space.h"

namespace lamina {

/// The next `count` points of a tree-structured Parzen estimator (Bergstra et al., 2011). `ranked` holds the point of
/// every earlier trial, the best first: only their order counts, and not their scores.
std::vector<Coordinates> tpe_points(const Space& space, std::uint64_t seed,
                                    std::span<const std::span<const double>> ranked, std::int64_t count);

}  // namespace lamina
