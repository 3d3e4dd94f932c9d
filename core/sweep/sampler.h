#pragma once

#include <cstdint>
#include <optional>
#include <set>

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

/// Keeps a search from trying a point twice, where the space has only so many.
class UntriedPoints {
 public:
  UntriedPoints(const Space& space, std::uint64_t seed);

  /// Marks the point as tried, and returns whether it was new.
  bool take(std::span<const double> point);
  /// Takes the point itself, or else one that differs in a few keys, or else any. Nothing where all have been tried.
  std::optional<Coordinates> near(Coordinates point, std::int64_t trial);

 private:
  const Space& space_;
  std::uint64_t seed_;
  /// 0 where a key takes any real number.
  double size_ = 1;
  std::set<Coordinates> tried_;
  /// All the grid's points before this one have been tried.
  std::int64_t next_of_grid_ = 0;
};

}  // namespace lamina
