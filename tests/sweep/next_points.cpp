// Lets benchmarks/sweeps.py drive the samplers on functions of its own, over the unit cube.
// It reads METHOD SEED DIMENSIONS COUNT and then the earlier points, the best first, and prints the next COUNT points.

#include <fmt/core.h>

#include <iostream>
#include <iterator>

#include "sweep/sampler.h"
#include "sweep/tpe.h"

int main() {
  using namespace lamina;
  std::string method;
  std::uint64_t seed = 0;
  std::size_t dimensions = 0;
  std::int64_t count = 0;
  if (!(std::cin >> method >> seed >> dimensions >> count) || dimensions == 0) return 2;
  const std::vector<double> numbers{std::istream_iterator<double>(std::cin), {}};
  std::vector<std::span<const double>> ranked;
  for (std::size_t i = 0; i + dimensions <= numbers.size(); i += dimensions)
    ranked.emplace_back(&numbers[i], dimensions);

  const Space space(dimensions);
  std::vector<Coordinates> points =
      method == "tpe" ? tpe_points(space, seed, ranked, count) : std::vector<Coordinates>();
  while (std::ssize(points) < count)
    points.push_back(random_point(space, seed, std::ssize(ranked) + std::ssize(points)));
  for (const Coordinates& point : points) {
    for (const double coordinate : point) fmt::print("{} ", coordinate);
  }
}
