// The CPU's matrix product with the vectors of each kind of processor, against plain loops.

#include "cpu/gemm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace lamina {
namespace {

/// Small whole numbers, whose sums are exact in any order. Each row has a gap after it, which must stay as it is.
template <class S> struct GappedMatrix {
  GappedMatrix(std::int64_t rows, std::int64_t columns, bool is_transposed, std::mt19937& random)
      : transposed(is_transposed),
        stride((transposed ? rows : columns) + static_cast<std::int64_t>(random() % 3)),
        values((transposed ? columns : rows) * stride) {
    std::ranges::generate(values, [&] { return S(random() % 9) - 4; });
  }

  S& at(std::int64_t row, std::int64_t column) {
    return values[transposed ? column * stride + row : row * stride + column];
  }
  LaminaView view() { return {values.data(), 0, stride}; }

  bool transposed;
  std::int64_t stride;
  std::vector<S> values;
};

template <class S> void compare_random_products(VectorBytes vectors) {
  std::mt19937 random(1);
  for (int number = 0; number < 160; ++number) {
    // One side in turn is long enough for several blocks.
    const auto size = [&](int side) {
      return static_cast<std::int64_t>(1 + random() % (number % 5 == side ? 600 : 75));
    };
    const std::int64_t m = size(0), n = size(1), k = size(2);
    const bool turns_a = (number & 1) != 0, turns_b = (number & 2) != 0, accumulates = (number & 4) != 0;
    GappedMatrix<S> a(m, k, turns_a, random), b(k, n, turns_b, random), c(m, n, false, random), expected = c;
    for (std::int64_t i = 0; i < m * n; ++i) {
      S& sum = expected.at(i / n, i % n);
      if (!accumulates) sum = 0;
      for (std::int64_t term = 0; term < k; ++term) sum += a.at(i / n, term) * b.at(term, i % n);
    }
    gemm<S>({0, turns_a, turns_b, m, n, k, a.view(), b.view(), c.view()}, accumulates, vectors);
    ASSERT_TRUE(c.values == expected.values) << "case " << number << ": " << m << " by " << n << " by " << k;
  }
}

class Gemm : public testing::TestWithParam<VectorBytes> {};

TEST_P(Gemm, MatchesPlainLoopsAndLeavesTheGapsAlone) {
  if (GetParam() > widest_vectors()) GTEST_SKIP() << "This processor has no such vectors.";
  compare_random_products<float>(GetParam());
  compare_random_products<double>(GetParam());
}

INSTANTIATE_TEST_SUITE_P(With, Gemm, testing::Values(VectorBytes::sse, VectorBytes::avx2, VectorBytes::avx512));

}  // namespace
}  // namespace lamina
