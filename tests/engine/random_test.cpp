#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/noise.h"
#include "engine/portable/streams.h"
#include "fixture.h"

namespace lamina::test {
namespace {

// The known-answer vectors that the authors of Philox publish with Random123.
TEST(Random, PhiloxGivesThePublishedBits) {
  const auto words = [](RandomBits bits) { return std::vector(bits.items, bits.items + 4); };
  EXPECT_EQ(words(philox({0, 0, 0, 0}, 0)), (std::vector{0x6627e8d5U, 0xe169c58dU, 0xbc57ac4cU, 0x9b00dbd8U}));
  EXPECT_EQ(words(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822)),
            (std::vector{0xd16cfe09U, 0x94fdccebU, 0x5001e420U, 0x24126ea1U}));
}

TEST(Random, NoiseIsAFunctionOfTheElementWithTheRightMoments) {
  const Random random{0xF123456789ABCDEF, 11, noise_stream(2)};
  constexpr int rows = 500;
  constexpr int width = 203;
  std::vector<double> values(std::size_t{rows} * width);
  for (const bool is_normal : {false, true}) {
    fill_noise(random, is_normal, 5, rows, width, values.data());
    for (int column = 0; column < width; ++column) {
      EXPECT_EQ(values[2 * width + column],
                is_normal ? random.normal<double>(7, column) : random.uniform<double>(7, column));
    }
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / (rows * width);
    const double square = std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / (rows * width);
    EXPECT_NEAR(mean, is_normal ? 0 : 0.5, is_normal ? 0.013 : 0.004);
    EXPECT_NEAR(square - mean * mean, is_normal ? 1 : 1.0 / 12, is_normal ? 0.018 : 0.001);
  }
}

TEST(Random, AShuffleIsAPermutation) {
  for (const unsigned count : {1U, 2U, 3U, 64U, 65U, 1000U, 70001U}) {
    const Shuffle shuffle(InlinePhilox{}, 1, 4, count);
    std::vector<bool> seen(count);
    for (unsigned i = 0; i < count; ++i) seen.at(shuffle(i)) = true;
    EXPECT_EQ(std::count(seen.begin(), seen.end(), true), count);
  }
}

TEST(Random, EveryPairOfRowsIsEquallyLikelyToComeFirst) {
  for (const unsigned count : {5U, 64U, 150U}) {
    const unsigned pairs = count * (count - 1);
    std::vector<double> seen(std::size_t{count} * count);
    for (unsigned epoch = 0; epoch < 10 * pairs; ++epoch) {
      const Shuffle shuffle(InlinePhilox{}, 9, epoch, count);
      ++seen[shuffle(0) * count + shuffle(1)];
    }
    double chi_square = 0;
    for (unsigned i = 0; i < seen.size(); ++i)
      chi_square += i / count == i % count ? 0 : (seen[i] - 10) * (seen[i] - 10) / 10;
    EXPECT_NEAR(chi_square, pairs - 1, 4 * std::sqrt(2.0 * pairs)) << count;
  }
}

}  // namespace
}  // namespace lamina::test
