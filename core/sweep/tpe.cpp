#include "sweep/tpe.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "sweep/sampler.h"

namespace lamina {
namespace {

constexpr std::size_t random_trials = 10;
constexpr double good_share = 0.1;
constexpr std::size_t max_good = 25;
/// Keeps the time of a round from growing with the trials before it.
constexpr std::size_t max_bad = 500;
constexpr int candidates = 24;
constexpr double narrowest = 0.01;

using Points = std::vector<std::span<const double>>;

double normal_below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

/// A density over the space: a bump at each of some points, and an even floor that weighs as much as one of them.
/// A bump is a product over the dimensions, so keys that do well only together are drawn together.
class Parzen {
 public:
  Parzen(const Space& space, const Points& points, bool favours_first) : space_(space) {
    const auto count = static_cast<double>(points.size());
    for (std::size_t d = 0; d < space.size(); ++d) widths_.push_back(width_along(d, points));
    for (const auto point : points) {
      const auto rank = static_cast<double>(bumps_.size());
      add(point, favours_first ? 2 * (count - rank) / (count + 1) : 1);
    }
  }

  void add(std::span<const double> centre, double weight) {
    double height = weight;
    for (std::size_t d = 0; d < space_.size(); ++d) {
      if (space_[d].is_choice()) continue;
      const double inside = normal_below((1 - centre[d]) / widths_[d]) - normal_below(-centre[d] / widths_[d]);
      height /= inside * widths_[d] * std::sqrt(2 * std::numbers::pi);
    }
    bumps_.push_back({centre, weight, height});
    total_weight_ += weight;
  }

  Coordinates draw(Draws& draws) const {
    double left = draws.uniform() * total_weight_;
    const auto bump = std::ranges::find_if(bumps_, [&](const Bump& each) { return (left -= each.weight) < 0; });
    Coordinates point;
    for (std::size_t d = 0; d < space_.size(); ++d) {
      point.push_back(bump == bumps_.end() ? draws.coordinate(space_[d]) : draw_near(bump->centre[d], d, draws));
    }
    return point;
  }

  /// As a multiple of the even density.
  double density(std::span<const double> point) const {
    double sum = 1;
    for (const Bump& bump : bumps_) {
      double height = bump.height;
      double squares = 0;
      for (std::size_t d = 0; d < space_.size(); ++d) {
        const double distance = (point[d] - bump.centre[d]) / widths_[d];
        if (space_[d].is_choice()) {
          height *= widths_[d] + (distance == 0 ? (1 - widths_[d]) * space_[d].size() : 0);
        } else {
          squares += distance * distance;
        }
      }
      sum += height * std::exp(-squares / 2);
    }
    return sum / total_weight_;
  }

 private:
  struct Bump {
    std::span<const double> centre;
    double weight;
    double height;
  };

  /// For a range, Scott's rule, held wide while the points are few. For a choice, the chance of drawing it afresh.
  double width_along(std::size_t d, const Points& points) const {
    const auto count = static_cast<double>(points.size());
    if (space_[d].is_choice()) return space_[d].size() / (count + space_[d].size());
    double mean = 0;
    double variance = 0;
    for (const auto point : points) mean += point[d] / count;
    for (const auto point : points) variance += (point[d] - mean) * (point[d] - mean) / count;
    const double scott = std::sqrt(variance) * std::pow(count, -1 / (static_cast<double>(space_.size()) + 4));
    return std::max({scott, 0.5 / (count + 1), narrowest});
  }

  double draw_near(double centre, std::size_t d, Draws& draws) const {
    if (space_[d].is_choice()) return draws.uniform() < widths_[d] ? draws.coordinate(space_[d]) : centre;
    while (true) {
      const double coordinate = centre + widths_[d] * draws.normal();
      if (coordinate >= 0 && coordinate <= 1) return coordinate;
    }
  }

  const Space& space_;
  std::vector<double> widths_;
  std::vector<Bump> bumps_;
  double total_weight_ = 1;
};

Points thinned(std::span<const std::span<const double>> points, std::size_t most) {
  Points kept;
  const std::size_t count = std::min(points.size(), most);
  for (std::size_t i = 0; i < count; ++i) kept.push_back(points[i * points.size() / count]);
  return kept;
}

Coordinates most_promising(const Parzen& good, const Parzen& bad, Draws draws) {
  Coordinates best;
  double best_ratio = 0;
  for (int i = 0; i < candidates; ++i) {
    Coordinates point = good.draw(draws);
    const double ratio = good.density(point) / bad.density(point);
    if (i > 0 && ratio <= best_ratio) continue;
    best = std::move(point);
    best_ratio = ratio;
  }
  return best;
}

}  // namespace

std::vector<Coordinates> tpe_points(const Space& space, std::uint64_t seed,
                                    std::span<const std::span<const double>> ranked, std::int64_t count) {
  std::vector<Coordinates> points(count);
  const std::int64_t first = std::ssize(ranked);
  if (ranked.size() < random_trials) {
    for (std::int64_t i = 0; i < count; ++i) points[i] = random_point(space, seed, first + i);
    return points;
  }
  const auto best = std::min(max_good, static_cast<std::size_t>(std::ceil(good_share * static_cast<double>(first))));
  const Parzen good(space, thinned(ranked.first(best), best), true);
  Parzen bad(space, thinned(ranked.subspan(best), max_bad), false);
  for (std::int64_t i = 0; i < count; ++i) {
    points[i] = most_promising(good, bad, Draws(seed, first + i));
    // Until its score is known a point counts as bad, which spreads a round out.
    bad.add(points[i], 1);
  }
  return points;
}

}  // namespace lamina
