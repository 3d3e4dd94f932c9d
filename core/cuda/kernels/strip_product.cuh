#pragma once

// The resident path's products on sm_90, where a block is one or two warpgroups and all bf16 matrices lie InStrips.

#include "cuda/kernels/fragment_site.cuh"
#include "cuda/kernels/warpgroup.cuh"

namespace lamina {

inline constexpr int warpgroups = job::tile_threads / 128;

LAMINA_INLINE int own_half() { return warpgroups > 1 ? own_warpgroup() : 0; }

/// The operand for the results from `outer` on and the 16 terms from `term` on.
template <class Place, bool ByTerms>
LAMINA_INLINE Descriptor<ByTerms> in_strips(const Context& c, int outer, int term) {
  constexpr int eight_rows = 8 * 8 * sizeof(Bf16);
  constexpr int eight_columns = Place::distance * sizeof(Bf16);
  constexpr int eight_terms = ByTerms ? eight_rows : eight_columns;
  constexpr int eight_results = ByTerms ? eight_columns : eight_rows;
  const Descriptor<ByTerms> whole(shared_address(Place::row(c, 0).first), eight_terms, eight_results, false);
  return whole + outer / 8U * eight_results + term / 8U * eight_terms;
}

/// Starts a product of 64 rows by `Width` columns, any multiple of 8.
template <class Left, bool LeftByTerms, class Right, bool RightByTerms, int Width, int Terms, bool Adds = true>
LAMINA_INLINE void start_strips(const Context& c, float* sums, int row, int column) {
  constexpr int most = Width >= 128 ? 128 : Width >= 64 ? 64 : Width >= 32 ? 32 : Width >= 16 ? 16 : 8;
  const auto left = [&](int term) {
    if constexpr (is_held<Left> && !LeftByTerms) {
      return c.held[Left::first_fragment + term / 16];
    } else {
      return in_strips<Left, LeftByTerms>(c, row, term);
    }
  };
  start_product<most, Adds>(sums, left(0), in_strips<Right, RightByTerms>(c, column, 0));
#pragma unroll
  for (int term = 16; term < Terms; term += 16)
    start_product<most>(sums, left(term), in_strips<Right, RightByTerms>(c, column, term));
  if constexpr (Width > most)
    start_strips<Left, LeftByTerms, Right, RightByTerms, Width - most, Terms, Adds>(c, sums + most / 2, row,
                                                                                    column + most);
}

/// The most fragments, up to `limit`, that cut `count` into equal parts.
LAMINA_INLINE constexpr int largest_divisor(int count, int limit) {
  return count % limit == 0 ? limit : largest_divisor(count, limit - 1);
}

/// As shared_product. A warpgroup takes its own 64 rows, or half the columns of a tile that has no more, at most 64 at
/// a time. `meanwhile` may start one more group of products, which then runs beside `finish`.
template <class Left, class Right, int Columns, int Terms, bool ByTerms, class Finish, class Meanwhile = None>
LAMINA_INLINE void strip_product(Context& c, Finish finish, Meanwhile meanwhile = {}) {
  constexpr bool shares_rows = job::tile_rows < 64 * warpgroups;
  constexpr int own_columns = shares_rows && Columns % 32 == 0 ? Columns / 2 : Columns;
  constexpr int width = 16 * largest_divisor(own_columns / 16, 4);
  const int half = own_half();
  const int row = shares_rows ? 0 : 64 * half;
  const auto piece = [&](int first, auto beside) {
    const int column = (own_columns < Columns ? half * own_columns : 0) + first;
    Array<float, width / 2> sums;
    begin_products();
    start_strips<Left, false, Right, ByTerms, width, Terms, false>(c, sums.items, row, column);
    end_products();
    if constexpr (exists<decltype(beside)>) beside();
    await_products<exists<decltype(beside)>>();
    pin(sums);
    if (shares_rows && own_columns == Columns && half == 1) return;
#pragma unroll
    for (int i = 0; i < width / 16; ++i) {
      Sums16 fragment;
      for (int k = 0; k < 8; ++k) fragment[k] = sums[8 * i + k];
      finish(row + threadIdx.x / 32 % 4 * 16, column + 16 * i, fragment);
    }
  };
#pragma unroll
  for (int first = 0; first < own_columns - width; first += width) piece(first, None{});
  piece(own_columns - width, meanwhile);
  if constexpr (exists<Meanwhile>) await_products<0>();
}

/// As FragmentGradient. The sums have a row for each output, or for each input where they are `Transposed`, and that
/// operand has room for a multiple of 64 columns. The bias's gradient is a product with the strip of `Ones`.
template <class X, class Dy, int Outputs, int Inputs, class Gradient, class Bias, bool Transposed, class Ones>
class StripGradient {
 public:
  /// Starts one group of products.
  LAMINA_INLINE void add_tile(const Context& c) {
    begin_products();
#pragma unroll
    for (int i = 0; i < own_tiles; ++i) {
      float* sums = sums_.items + i * width / 2;
      if constexpr (Transposed) {
        start<X, Dy, width>(c, sums, first_row(i), first_column());
      } else {
        start<Dy, X, width>(c, sums, first_row(i), first_column());
        if constexpr (exists<Bias>) start<Dy, Ones, 8>(c, bias_.items + 4 * i, first_row(i), 0);
      }
    }
    if constexpr (Transposed && exists<Bias>) start<Ones, Dy, width>(c, bias_.items, 0, first_column());
    end_products();
  }

  LAMINA_INLINE void finish(const Context& c) {
    pin(sums_);
#pragma unroll
    for (int i = 0; i < own_tiles * width / 2; i += 2) {
      const int row = own_row(i / (width / 2), i);
      const int column = first_column() + fragment_column(i % (width / 2));
      if (rows % 64 != 0 && row >= rows) continue;
      if constexpr (Transposed) {
        for (int j = 0; j < 2; ++j) Gradient::row(c, column + j)[row] = sums_[i + j];
      } else {
        store<2>(Gradient::row(c, row) + column, &sums_[i]);
      }
    }
    if constexpr (exists<Bias>) finish_bias(Bias::row(c, 0));
  }

 private:
  static constexpr int rows = Transposed ? Inputs : Outputs;
  static constexpr int columns = Transposed ? Outputs : Inputs;
  /// The warpgroups share out the tiles of 64 rows if they can, and otherwise the columns.
  static constexpr bool shares_tiles = ceil_div(rows, 64) % warpgroups == 0;
  static constexpr int own_tiles = ceil_div(rows, 64) / (shares_tiles ? warpgroups : 1);
  static constexpr int width = columns / (shares_tiles ? 1 : warpgroups);
  static constexpr int bias_sums = Transposed ? width / 2 : 4 * own_tiles;

  LAMINA_INLINE static int first_row(int tile) { return 64 * (shares_tiles ? warpgroups * tile + own_half() : tile); }
  LAMINA_INLINE static int own_row(int tile, int i) {
    return first_row(tile) + threadIdx.x / 32 % 4 * 16 + fragment_row(i);
  }
  LAMINA_INLINE static int first_column() { return shares_tiles ? 0 : own_half() * width; }

  template <class Left, class Right, int Width>
  LAMINA_INLINE static void start(const Context& c, float* sums, int row, int column) {
    start_strips<Left, true, Right, true, Width, job::tile_rows>(c, sums, row, column);
  }

  /// Many threads hold each sum, and the one in the first row or column stores it.
  LAMINA_INLINE void finish_bias(Real* bias) {
    pin(bias_);
#pragma unroll
    for (int i = 0; i < bias_sums; ++i) {
      const int row = own_row(Transposed ? 0 : i / 4, i);
      const int column = first_column() + fragment_column(Transposed ? i : i % 4);
      if (Transposed ? row == 0 : column == 0 && row < rows) bias[Transposed ? column : row] = bias_[i];
    }
  }

  Array<float, own_tiles * width / 2> sums_{};
  Array<float, bias_sums> bias_{};
};

template <class Ones> LAMINA_INLINE void fill_ones(const Context& c) {
  if (threadIdx.x < job::tile_rows)
    *reinterpret_cast<uint4*>(Ones::row(c, threadIdx.x).first) = {two_ones, two_ones, two_ones, two_ones};
}

}  // namespace lamina
