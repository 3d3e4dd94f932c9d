#pragma once

// Where a chain of pointwise formulas runs on a product's sums, before they ever leave the registers.

#include <lamina/math.h>

#include "cuda/kernels/context.cuh"
#include "cuda/kernels/mma.cuh"

namespace lamina {

struct Fragment : NumberBase<Fragment> {
  static constexpr int count = 8;
  static constexpr int unroll = count;

  Array<Real, count> values;

  LAMINA_INLINE explicit Fragment(double number = 0) {
#pragma unroll
    for (int i = 0; i < count; ++i) values[i] = Real(number);
  }

  template <class Op> LAMINA_INLINE static Fragment apply(Op, const Fragment& a, const Fragment& b) {
    Fragment result;
#pragma unroll
    for (int i = 0; i < count; ++i) result.values[i] = Op::value(a.values[i], b.values[i]);
    return result;
  }
};

template <int Width> struct FragmentSite {
  using Values = Fragment;

  Context& c;
  int row;
  int column;

  template <class Place> LAMINA_INLINE Bf16* own_eight() const {
    return Place::row(c, row + threadIdx.x % 16) + threadIdx.x % 32 / 16 * 8 + column / 8 * Place::distance;
  }

  template <class Place> LAMINA_INLINE Fragment get() const {
    Fragment result;
    if constexpr (is_held<Place>) {
      widen_pairs<8>(c.held[Place::first_fragment + column / 16].items, result.values.items);
    } else if constexpr (is_in_strips<Place>) {
      widen_pairs<8>(load_matrices<false>(own_eight<Place>()).items, result.values.items);
    } else {
#pragma unroll
      for (int i = 0; i < 8; i += 2)
        load<2>(Place::row(c, row + fragment_row(i)) + column + fragment_column(i), &result.values[i]);
    }
    return result;
  }

  template <class Place> LAMINA_INLINE void put(Fragment fragment) const {
#pragma unroll
    for (int i = 0; i < 8; ++i)
      fragment.values[i] = Width == padded(Width) || column + fragment_column(i) < Width ? fragment.values[i] : 0;
    if constexpr (is_held<Place> || is_in_strips<Place>) {
      const Operand16 pairs = round_fragment(fragment.values.items);
      if constexpr (is_held<Place>) c.held[Place::first_fragment + column / 16] = pairs;
      if constexpr (is_in_strips<Place>) store_matrices(own_eight<Place>(), pairs);
    } else {
#pragma unroll
      for (int i = 0; i < 8; i += 2)
        store<2>(Place::row(c, row + fragment_row(i)) + column + fragment_column(i), &fragment.values[i]);
    }
  }

  template <bool Normal> LAMINA_INLINE Fragment noise(unsigned stream) const {
    const Random random{c.seed, c.step, stream};
    const int first_row = c.noise_row(row);
    Fragment result;
    if constexpr (Normal) {
#pragma unroll
      for (int i = 0; i < 8; i += 2) {
        const unsigned first = column + fragment_column(i);
        const RandomBits bits = random.bits(first_row + fragment_row(i), first / 4);
        for (int k = 0; k < 2; ++k) result.values[i + k] = Random::normal_of<Real>(bits, first % 4 + k);
      }
    } else {
      // Four neighbouring threads hold the same four runs of eight columns. Each draws the bits of one run, and they
      // exchange its words.
      const int lane = threadIdx.x % 4;
      const RandomBits drawn = random.bits(first_row + fragment_row(2 * lane), column / 8 + lane / 2);
      RandomBits traded;
#pragma unroll
      for (int other = 0; other < 4; ++other)
        traded[other] = __shfl_xor_sync(~0U, Random::word(drawn, lane ^ other), other);
#pragma unroll
      for (int i = 0; i < 8; ++i)
        result.values[i] = Random::uniform_of<Real>(Random::word(traded, lane ^ (i / 2)), i % 2);
    }
    return result;
  }
};

// What becomes of a tensor-core product's sums.

template <class Result, int Columns> struct Stored {
  static constexpr int width = Columns;
  template <class Site> LAMINA_INLINE static void run(Site& site, const Fragment& sums) {
    site.template put<Result>(sums);
  }
};

template <class Chain> struct ThenForward {
  static constexpr int width = Chain::Row::width;
  template <class Site> LAMINA_INLINE static void run(Site& site, const Fragment& sums) { Chain::forward(site, sums); }
};

template <class Chain> struct ThenBackward {
  static constexpr int width = Chain::Row::width;
  template <class Site> LAMINA_INLINE static void run(Site& site, const Fragment& sums) { Chain::backward(site, sums); }
};

template <class Epilogue> LAMINA_INLINE auto epilogue(Context& c) {
  return [&c](int row, int column, const Sums16& sums) {
    FragmentSite<Epilogue::width> site{c, row, column};
    Fragment fragment;
#pragma unroll
    for (int i = 0; i < 8; ++i) fragment.values[i] = sums[i];
    Epilogue::run(site, fragment);
  };
}

}  // namespace lamina
