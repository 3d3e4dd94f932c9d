#pragma once

// What a seed decides: noise, starting weights and the order of the rows. Each use has Philox streams of its own.
// `Generator` is Philox4x32-10: the SDK's on the CPU and cuRAND's on the GPU, which give the same bits.

#include <lamina/random.h>

namespace lamina {

LAMINA_INLINE constexpr unsigned noise_stream(int layer) { return 4 * layer; }
LAMINA_INLINE constexpr unsigned start_stream(int tensor) { return 4 * tensor + 1; }
inline constexpr unsigned shuffle_stream = 2;
LAMINA_INLINE constexpr unsigned rbm_stream(int depth) { return 4 * depth + 3; }

struct InlinePhilox {
  LAMINA_INLINE RandomBits operator()(RandomBits counter, Seed seed) const { return philox(counter, seed); }
};

/// The random words behind four neighbouring starting values.
template <class Generator> LAMINA_INLINE RandomBits start_bits(Seed seed, int tensor, Index element) {
  const Random random{seed, 0, start_stream(tensor)};
  return Generator{}(random.counter(static_cast<unsigned>(element >> 34), static_cast<unsigned>(element / 4)), seed);
}

/// The value is rounded to float, so that training starts from the same weights in every precision and on every device,
/// although devices differ in the last bits of a logarithm.
LAMINA_INLINE double start_value(const RandomBits& bits, Index element, bool is_normal, double offset, double scale) {
  const int place = static_cast<int>(element % 4);
  const double draw = is_normal ? Random::normal_of<double>(bits, place) : (Random::word(bits, place) + 0.5) * 0x1p-32;
  return scale == 0 ? offset : static_cast<float>(offset + scale * draw);
}

/// An epoch's order of the rows, as a function: a Feistel network on the next power of two, repeated until it lands on
/// a row. It needs no table and no sort, so any batch of any epoch can be found at once.
class Shuffle {
 public:
  template <class Generator>
  LAMINA_INLINE Shuffle(Generator generator, Seed seed, Index epoch, unsigned count) : count_(count) {
    const Random random{seed, epoch, shuffle_stream};
    for (int i = 0; i < key_blocks; ++i) keys_[i] = generator(random.counter(0, i), seed);
    int bits = min_bits;
    while ((count - 1) >> bits != 0) ++bits;
    low_bits_ = bits / 2;
    high_bits_ = bits - low_bits_;
  }

  LAMINA_INLINE unsigned operator()(unsigned position) const {
    do {
      unsigned low = position & ((1U << low_bits_) - 1);
      unsigned high = position >> low_bits_;
      for (int i = 0; i < key_blocks; ++i) {
        for (int k = 0; k < 4; k += 2) {
          low ^= scramble(high, keys_[i][k]) >> (32 - low_bits_);
          high ^= scramble(low, keys_[i][k + 1]) >> (32 - high_bits_);
        }
      }
      position = high << low_bits_ | low;
    } while (position >= count_);
    return position;
  }

 private:
  static constexpr int key_blocks = 3;
  // Narrower halves mix poorly.
  static constexpr int min_bits = 6;

  LAMINA_INLINE static unsigned scramble(unsigned value, unsigned key) {
    value = (value ^ key) * 0x9E3779B1U;
    return (value ^ value >> 15) * 0x85EBCA6BU;
  }

  Array<RandomBits, key_blocks> keys_;
  unsigned count_;
  int low_bits_;
  int high_bits_;
};

}  // namespace lamina
