#include "sweep/sampler.h"

#include <lamina/random.h>

#include <cmath>
#include <numbers>

namespace lamina {
namespace {

/// Fills the counter's last two words, which no step of training reaches.
constexpr unsigned search_stream = 0xFFFFFFFF;

}  // namespace

double Draws::uniform() {
  const RandomBits bits = philox({drawn_++, trial_, search_stream, search_stream}, seed_);
  return (bits[0] + 0.5) * 0x1p-32;
}

double Draws::normal() {
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

double Draws::coordinate(const Dimension& dimension) {
  return dimension.is_choice() ? std::floor(uniform() * dimension.size()) : uniform();
}

Coordinates random_point(const Space& space, std::uint64_t seed, std::int64_t trial) {
  Draws draws(seed, trial);
  Coordinates point;
  for (const Dimension& dimension : space) point.push_back(draws.coordinate(dimension));
  return point;
}

Coordinates grid_point(const Space& space, std::int64_t trial) {
  Coordinates point(space.size());
  for (std::size_t i = space.size(); i-- > 0;) {
    const auto size = static_cast<std::int64_t>(space[i].size());
    const auto index = static_cast<double>(trial % size);
    point[i] = space[i].is_choice() ? index : (index + 0.5) / space[i].size();
    trial /= size;
  }
  return point;
}

UntriedPoints::UntriedPoints(const Space& space, std::uint64_t seed) : space_(space), seed_(seed) {
  for (const Dimension& dimension : space) size_ *= dimension.size();
}

bool UntriedPoints::take(std::span<const double> point) {
  if (size_ == 0) return true;
  Coordinates indices(point.begin(), point.end());
  for (std::size_t d = 0; d < indices.size(); ++d) {
    if (!space_[d].is_choice()) indices[d] = space_[d].value_at(point[d]).number();
  }
  return tried_.insert(std::move(indices)).second;
}

std::optional<Coordinates> UntriedPoints::near(Coordinates point, std::int64_t trial) {
  constexpr int most_changes = 200;
  Draws draws(~seed_, trial);
  for (int change = 0; change < most_changes && (size_ == 0 || static_cast<double>(tried_.size()) < size_); ++change) {
    if (take(point)) return point;
    const auto d = static_cast<std::size_t>(draws.uniform() * static_cast<double>(space_.size()));
    point[d] = draws.coordinate(space_[d]);
  }
  while (static_cast<double>(tried_.size()) < size_) {
    if (point = grid_point(space_, next_of_grid_++); take(point)) return point;
  }
  return std::nullopt;
}

}  // namespace lamina
