#include "cpu/noise.h"

#include <algorithm>
#include <cstring>

#include "cpu/simd.h"

namespace lamina {
namespace {

constexpr int blocks_at_once = 16;

/// The loops have a fixed length, so that Philox runs on whole vectors.
template <class S> LAMINA_VECTORISED void fill_uniform(const Random random, int row, int width, S* values) {
  constexpr int count = 8 * blocks_at_once;
  for (int first = 0; first < width; first += count) {
    Array<unsigned, count / 2> words;
    for (int block = 0; block < blocks_at_once; ++block) {
      const RandomBits bits = random.bits(row, first / 8 + block);
      for (int i = 0; i < 4; ++i) words[4 * block + i] = bits[i];
    }
    Array<S, count> uniform;
    for (int i = 0; i < count / 2; ++i) {
      for (int half = 0; half < 2; ++half) uniform[2 * i + half] = Random::uniform_of<S>(words[i], half);
    }
    std::memcpy(values + first, uniform.items, std::min(count, width - first) * sizeof(S));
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
