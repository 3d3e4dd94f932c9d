#pragma once

#include <cstdint>

#include "sweep/space.h"

namespace lamina {

/// The random numbers of one trial: a pure function of the seed and the trial's number, on every platform.
class Draws {
 public:
  Draws(std::uint64_t seed, std::int64_t trial) : seed_(seed), trial_(static_cast<unsigned>(trial)) {}

  /// In (0, 1).
  double uniform();
  double normal();
  /// Anywhere along the dimension.
  double coordinate(const Dimension& dimension);

 private:
  std::uint64_t seed_;
  unsigned trial_;
  unsigned drawn_ = 0;
};

Coordinates random_point(const Space& space, std::uint64_t seed, std::int64_t trial);

/// The last key changes fastest. Every dimension has a size.
Coordinates grid_point(const Space& space, std::int64_t trial);

}  // namespace lamina
