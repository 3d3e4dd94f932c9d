// A GEMM for the sizes of a network's layers. A panel of B is packed to stay in the cache, while tiles of C, a few
// rows by a few vectors, add up in registers. Unlike a BLAS it reads A where it lies, since packing both operands
// takes a third of the time at these sizes. The vectors are GCC's, so one source serves every instruction set.

#include "cpu/gemm.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/scratch.h"
#include "plan/plan.h"

namespace lamina {
namespace {

using std::int64_t;

constexpr int64_t panel_depth = 256;
/// So many rows of A stay in the L2 cache while the panels pass.
constexpr int64_t block_rows = 240;

template <class S> struct Strided {
  S* data;
  int64_t row_stride;
  int64_t column_stride;

  Strided from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

template <class S> Strided<S> strided(const LaminaView& view, bool transposed) {
  return {static_cast<S*>(view.data), transposed ? 1 : view.row_stride, transposed ? view.row_stride : 1};
}

template <class S, int Bytes> struct Kernel {
  static constexpr int lanes = Bytes / sizeof(S);
  /// The sums, a row of the panel and one value of A must fit the registers: 32 with AVX-512, and otherwise 16.
  static constexpr int most_vectors = Bytes == 64 ? 4 : 2;
  static constexpr int64_t panel_width = int64_t{most_vectors} * lanes;
  using Vector [[gnu::vector_size(Bytes), gnu::aligned(sizeof(S)), gnu::may_alias]] = S;

  /// Transposes a matrix. Squares as wide as a vector are turned in registers, and the edges with narrower vectors.
  static void turn(const S* from, int64_t from_stride, int rows, int columns, S* to, int64_t to_stride) {
    const int whole_rows = rows / lanes * lanes, whole_columns = columns / lanes * lanes;
    for (int row = 0; row < whole_rows; row += lanes) {
      for (int column = 0; column < whole_columns; column += lanes)
        turn_square(from + row * from_stride + column, from_stride, to + column * to_stride + row, to_stride,
                    std::make_integer_sequence<int, lanes>());
    }
    if constexpr (Bytes > 16) {
      using Narrow = Kernel<S, 16>;
      Narrow::turn(from + whole_columns, from_stride, whole_rows, columns - whole_columns,
                   to + whole_columns * to_stride, to_stride);
      Narrow::turn(from + whole_rows * from_stride, from_stride, rows - whole_rows, columns, to + whole_rows,
                   to_stride);
    } else {
      for (int row = whole_columns < columns ? 0 : whole_rows; row < rows; ++row) {
        for (int column = row < whole_rows ? whole_columns : 0; column < columns; ++column)
          to[column * to_stride + row] = from[row * from_stride + column];
      }
    }
  }

  /// Interleaving the upper rows with the lower ones, once for each bit of an index, transposes a square.
  template <int... I>
  static void turn_square(const S* from, int64_t from_stride, S* to, int64_t to_stride,
                          std::integer_sequence<int, I...>) {
    constexpr int half = lanes / 2;
    Vector square[] = {*reinterpret_cast<const Vector*>(from + I * from_stride)...};
#pragma GCC unroll 4
    for (int round = 1; round < lanes; round *= 2) {
      Vector mixed[lanes];
#pragma GCC unroll 8
      for (int i = 0; i < half; ++i) {
        mixed[2 * i] = __builtin_shufflevector(square[i], square[i + half], (I / 2 + I % 2 * lanes)...);
        mixed[2 * i + 1] = __builtin_shufflevector(square[i], square[i + half], (half + I / 2 + I % 2 * lanes)...);
      }
      ((square[I] = mixed[I]), ...);
    }
    ((*reinterpret_cast<Vector*>(to + I * to_stride) = square[I]), ...);
  }

  /// For so few values, a call of memcpy would take longer than the copying.
  static void copy(const S* from, int count, S* to) {
    if (count < lanes) return void(std::copy_n(from, count, to));
    for (int done = 0; done < count; done += lanes) {
      const int at = std::min(done, count - lanes);
      *reinterpret_cast<Vector*>(to + at) = *reinterpret_cast<const Vector*>(from + at);
    }
  }

  template <int Vectors> static void pack(Strided<S> b, int terms, int columns, S* panel) {
    constexpr int64_t width = int64_t{Vectors} * lanes;
    if (columns < width) std::fill_n(panel, terms * width, S(0));
    if (b.column_stride != 1) return turn(b.data, b.column_stride, columns, terms, panel, width);
    for (int term = 0; term < terms; ++term) copy(b.from(term, 0).data, columns, panel + term * width);
  }

  /// Writes a whole tile. Past the last row of A, it repeats that one.
  template <int Rows, int Vectors>
  static void tile(Strided<S> a, const S* panel, Strided<S> c, int rows, int terms, bool accumulates) {
    const auto result = [&](int i) { return reinterpret_cast<Vector*>(c.from(i / Vectors, 0).data) + i % Vectors; };
    Vector sums[Rows * Vectors];
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) sums[i] = accumulates ? *result(i) : Vector{};
    // A large gradient is not in the cache, and its lines can arrive while the sums are made.
    for (int i = 0; !accumulates && i < Rows * Vectors; ++i) __builtin_prefetch(result(i), 1, 2);
    const S* lines[Rows];
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) lines[row] = a.from(std::min(row, rows - 1), 0).data;
    const auto* b = reinterpret_cast<const Vector*>(panel);
#pragma GCC unroll 2
    for (int64_t at = 0, end = terms * a.column_stride; at != end; at += a.column_stride, b += Vectors) {
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) sums[i] += lines[i / Vectors][at] * b[i % Vectors];
    }
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) *result(i) = sums[i];
  }

  /// Whole tiles would overrun the last rows or columns, so those go by way of a copy.
  template <int Rows, int Vectors>
  static void edge_tiles(Strided<S> a, const S* panel, Strided<S> c, int rows, int columns, int terms,
                         bool accumulates) {
    constexpr int width = Vectors * lanes;
    alignas(64) S edge[Rows * width] = {};
    for (int row = 0; row < rows; row += Rows) {
      const int count = std::min(Rows, rows - row);
      for (int i = 0; accumulates && i < count; ++i) copy(c.from(row + i, 0).data, columns, edge + i * width);
      tile<Rows, Vectors>(a.from(row, 0), panel, {edge, width, 1}, count, terms, accumulates);
      for (int i = 0; i < count; ++i) copy(edge + i * width, columns, c.from(row + i, 0).data);
    }
  }

  template <int Vectors>
  static void panel_product(Strided<S> a, Strided<S> b, Strided<S> c, S* panel, int rows, int columns, int terms,
                            bool accumulates) {
    if constexpr (Vectors > 1) {
      if (columns <= Vectors / 2 * lanes)
        return panel_product<Vectors / 2>(a, b, c, panel, rows, columns, terms, accumulates);
    }
    constexpr int tile_rows = Vectors == most_vectors ? 6 : 8, width = Vectors * lanes;
    pack<Vectors>(b, terms, columns, panel);
    int row = 0;
    if (columns == width) {
      // Short tiles take the last 4 or 8 rows, where tall ones would leave some over.
      constexpr std::array short_rows_by_remainder{0, 0, 8, 0, 4, 0};
      const int short_rows = tile_rows == 6 && rows > 2 ? short_rows_by_remainder[rows % 6] : 0;
      for (; row + tile_rows <= rows - short_rows; row += tile_rows)
        tile<tile_rows, Vectors>(a.from(row, 0), panel, c.from(row, 0), tile_rows, terms, accumulates);
      for (; short_rows > 0 && row < rows; row += 4)
        tile<4, Vectors>(a.from(row, 0), panel, c.from(row, 0), 4, terms, accumulates);
    }
    if (row < rows)
      edge_tiles<tile_rows, Vectors>(a.from(row, 0), panel, c.from(row, 0), rows - row, columns, terms, accumulates);
  }

  static void product(const LaminaProduct& p, bool accumulates) {
    const Strided<S> a = strided<S>(p.a, p.transpose_a != 0), b = strided<S>(p.b, p.transpose_b != 0),
                     c = strided<S>(p.c, false);
    const auto part = [](int64_t left, int64_t most) { return static_cast<int>(std::min(left, most)); };
    // The blocks are about equal, and hold whole tiles of either height.
    const int64_t share = round_up(ceil_div(p.m, ceil_div(p.m + 1, block_rows)), 24);
    thread_local AlignedVector<S> memory(panel_depth * (panel_width + block_rows + 16));
    S *panel = memory.data(), *packed = panel + panel_depth * panel_width;
    for (int64_t row = 0; row < p.m; row += share) {
      for (int64_t term = 0; term == 0 || term < p.k; term += panel_depth) {
        const int rows = part(p.m - row, share), terms = part(p.k - term, panel_depth);
        Strided<S> block = a.from(row, term);
        // A tile of a transposed A has each term in another row, and rows a power of two apart evict each other.
        if (p.transpose_a != 0 && p.n > panel_width && a.column_stride * sizeof(S) >= 512) {
          const int64_t stride = round_up(rows, 16) | 16;
          for (int i = 0; i < terms; ++i) copy(block.from(0, i).data, rows, packed + i * stride);
          block = {packed, 1, stride};
        }
        for (int64_t column = 0; column < p.n; column += panel_width) {
          panel_product<most_vectors>(block, b.from(term, column), c.from(row, column), panel, rows,
                                      part(p.n - column, panel_width), terms, accumulates || term > 0);
        }
      }
    }
  }
};

#ifdef __x86_64__
template <class Work> [[gnu::target("avx512f,avx2,fma"), gnu::flatten]] void in_avx512(const Work& work) {
  work(std::integral_constant<int, 64>());
}
template <class Work> [[gnu::target("avx2,fma"), gnu::flatten]] void in_avx2(const Work& work) {
  work(std::integral_constant<int, 32>());
}
#endif

template <class Work> void with_vectors([[maybe_unused]] VectorBytes bytes, const Work& work) {
#ifdef __x86_64__
  if (bytes == VectorBytes::avx512) return in_avx512(work);
  if (bytes == VectorBytes::avx2) return in_avx2(work);
#endif
  work(std::integral_constant<int, 16>());
}

}  // namespace

VectorBytes widest_vectors() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return VectorBytes::avx512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return VectorBytes::avx2;
#endif
  return VectorBytes::sse;
}

template <class S> void gemm(const LaminaProduct& product, bool accumulates, VectorBytes vectors) {
  // Half of a wide vector would go to waste.
  if (product.n * sizeof(S) <= 32) vectors = std::min(vectors, VectorBytes::avx2);
  with_vectors(vectors, [&](auto bytes) { Kernel<S, bytes>::product(product, accumulates); });
}

template <class S> void transpose(const S* from, int64_t from_stride, int rows, int columns, S* to, int64_t to_stride) {
  Kernel<S, 16>::turn(from, from_stride, rows, columns, to, to_stride);
}

template void gemm<float>(const LaminaProduct&, bool, VectorBytes);
template void gemm<double>(const LaminaProduct&, bool, VectorBytes);
template void transpose(const float*, int64_t, int, int, float*, int64_t);
template void transpose(const double*, int64_t, int, int, double*, int64_t);

}  // namespace lamina
