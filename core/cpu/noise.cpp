#include "cpu/noise.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "cpu/gemm.h"
#include "cpu/simd.h"

namespace lamina {
namespace {

constexpr int blocks_at_once = 16;
using Blocks = Array<RandomBits, blocks_at_once>;

#ifdef __x86_64__
/// `philox` on four counters in each vector, since compilers do not find the instruction that multiplies them. A word
/// is the low half of a 64-bit lane, and the high half is ignored.
[[gnu::target("avx2")]] Blocks draw_with_avx2(const Random& random, int row, int first_block) {
  using Lanes [[gnu::vector_size(32)]] = long long;
  const RandomBits first = random.counter(row, first_block);
  Blocks blocks;
  for (int block = 0; block < blocks_at_once; block += 4) {
    Lanes a = Lanes{0, 1, 2, 3} + block + first[0], b = Lanes{} + first[1], c = Lanes{} + first[2],
          d = Lanes{} + first[3];
    auto key_low = static_cast<unsigned>(random.seed), key_high = static_cast<unsigned>(random.seed >> 32);
#pragma GCC unroll 10
    for (int round = 0; round < 10; ++round, key_low += 0x9E3779B9, key_high += 0xBB67AE85) {
      const Lanes of_a = _mm256_mul_epu32(a, Lanes{} + 0xD2511F53), of_c = _mm256_mul_epu32(c, Lanes{} + 0xCD9E8D57);
      a = _mm256_srli_epi64(of_c, 32) ^ b ^ key_low;
      c = _mm256_srli_epi64(of_a, 32) ^ d ^ key_high;
      b = of_c;
      d = of_a;
    }
    const Lanes front = (a & 0xFFFFFFFF) | b << 32, back = (c & 0xFFFFFFFF) | d << 32;
    const Lanes in_order[] = {__builtin_shufflevector(front, back, 0, 4, 1, 5),
                              __builtin_shufflevector(front, back, 2, 6, 3, 7)};
    std::memcpy(&blocks[block], in_order, sizeof in_order);
  }
  return blocks;
}
#endif

Blocks draw(const Random& random, int row, int first_block) {
#ifdef __x86_64__
  if (widest_vectors() >= VectorBytes::avx2) return draw_with_avx2(random, row, first_block);
#endif
  Blocks blocks;
  for (int block = 0; block < blocks_at_once; ++block) blocks[block] = random.bits(row, first_block + block);
  return blocks;
}

template <class S> LAMINA_VECTORISED void fill_uniform(const Random& random, int row, int width, S* values) {
  constexpr int count = 8 * blocks_at_once;
  static_assert(std::endian::native == std::endian::little, "The low half of a word must come first.");
  for (int first = 0; first < width; first += count) {
    const auto halves = std::bit_cast<Array<std::uint16_t, count>>(draw(random, row, first / 8));
    for (int i = 0; i < std::min(count, width - first); ++i) values[first + i] = Random::uniform_of<S>(halves[i], 0);
  }
}

template <class S> void fill_normal(const Random& random, int row, int width, S* values) {
  RandomBits bits{};
  for (int column = 0; column < width; ++column) {
    if (column % 4 == 0) bits = random.bits(row, column / 4);
    values[column] = Random::normal_of<S>(bits, column % 4);
  }
}

}  // namespace

template <class S>
void fill_noise(const Random& random, bool is_normal, int first_row, int rows, int width, S* values) {
  for (int row = first_row; row < first_row + rows; ++row, values += width) {
    is_normal ? fill_normal(random, row, width, values) : fill_uniform(random, row, width, values);
  }
}

template void fill_noise(const Random&, bool, int, int, int, float*);
template void fill_noise(const Random&, bool, int, int, int, double*);

}  // namespace lamina
