#include "sweep/sampler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "config/yaml.h"
#include "sweep/tpe.h"

namespace lamina {
namespace {

Space space_of(const std::string& yaml) {
  return read_space(Value::map({{"portfolio", {}}, {"space", parse_yaml(yaml, "test")}}));
}

TEST(Sampler, RandomPointsAreEvenOnEachScale) {
  const Space space = space_of(
      "{a: {log_uniform: [1e-4, 1]}, b: {int_uniform: [-1, 2]}, c: [0, 1, 2, 3], "
      "d: {uniform: [4, 8]}}");
  constexpr int draws = 8000;
  std::map<std::pair<char, double>, int> counts;
  int agreements = 0;
  for (int trial = 0; trial < draws; ++trial) {
    const Value values = values_at(space, random_point(space, 3, trial));
    ++counts[{'a', std::floor(std::log10(values.at("a").number()))}];
    ++counts[{'b', values.at("b").integer()}];
    ++counts[{'c', values.at("c").integer()}];
    ++counts[{'d', std::floor(values.at("d").number())}];
    agreements += values.at("b").integer() + 1 == values.at("c").integer() ? 1 : 0;
  }
  // Each count is binomial, with a deviation of 39.
  EXPECT_EQ(counts.size(), 16U);
  for (const auto& [bin, count] : counts) EXPECT_NEAR(count, draws / 4.0, 160) << bin.first << bin.second;
  EXPECT_NEAR(agreements, draws / 4.0, 160);
}

TEST(Sampler, TheEndsOfARangeStayInsideIt) {
  const Space space = space_of("{a: {log_uniform: [0.003, 0.1]}, b: {int_uniform: [2, 5]}}");
  EXPECT_GE(space[0].value_at(0).number(), 0.003);
  EXPECT_LE(space[0].value_at(1).number(), 0.1);
  EXPECT_EQ(space[1].value_at(0), Value(2));
  EXPECT_EQ(space[1].value_at(1), Value(5));
}

/// The median over seeds of the best score of 120 trials, in rounds of 8.
double median_best(const Space& space, bool uses_tpe, const std::function<double(const Value&)>& function) {
  std::vector<double> bests;
  for (int seed = 0; seed < 9; ++seed) {
    std::multimap<double, Coordinates> scored;
    while (scored.size() < 120) {
      std::vector<std::span<const double>> ranked;
      for (const auto& [score, point] : scored) ranked.emplace_back(point);
      const std::vector<Coordinates> points =
          uses_tpe ? tpe_points(space, seed, ranked, 8)
                   : std::vector<Coordinates>{random_point(space, seed, std::ssize(scored))};
      for (const Coordinates& point : points) scored.emplace(function(values_at(space, point)), point);
    }
    bests.push_back(scored.begin()->first);
  }
  std::ranges::sort(bests);
  return bests[bests.size() / 2];
}

TEST(Tpe, BeatsRandomSearchOverRangesAndChoicesTogether) {
  const Space space = space_of(
      "{rate: {log_uniform: [1e-6, 1]}, p: {uniform: [0, 1]}, n: {int_uniform: [1, 20]}, "
      "kind: [a, b, c, d, e, f]}");
  const auto bowl = [](const Value& at) {
    return std::pow(std::log10(at.at("rate").number()) + 2, 2) + 20 * std::pow(at.at("p").number() - 0.9, 2) +
           std::abs(at.at("n").number() - 7) / 4 + (at.at("kind").text() == "e" ? 0 : 1);
  };
  EXPECT_LT(median_best(space, true, bowl), median_best(space, false, bowl) / 4);
}

}  // namespace
}  // namespace lamina
