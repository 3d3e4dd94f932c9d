#pragma once

// A product of a large batch and a large matrix on sm_90. Eight warps multiply a tile and hand it over in shared
// memory. While they multiply the next, seven others run the formulas on it, so these take almost no time of their own.

#include "cuda/kernels/chain.cuh"
#include "cuda/kernels/operand_ring.cuh"

namespace lamina {

/// A row whose bf16 values in `Place` were asked for earlier.
template <class Row, int Sums, class Place> struct PreloadedSite : RowSite<Row, Sums> {
  using RowSite<Row, Sums>::RowSite;
  Pack<unsigned, Row::count / 2> preloaded;

  template <class Wanted> LAMINA_INLINE Row get() const {
    if constexpr (is_same<Wanted, Place>) {
      Row result;
      widen_pairs<Row::count>(preloaded.items, result.values.items);
      return result;
    } else {
      return RowSite<Row, Sums>::template get<Wanted>();
    }
  }
};

/// The grid's z is the tiles of columns, and the blocks along x take the tiles of rows in turn. `Chain` is pointwise,
/// and a warp holds a tile's row of it.
template <class Chain, int Terms, bool Backward, int Stages, int Sharers> struct OverlappedProduct {
  LAMINA_INLINE static void run(const Run& run, const ProductMaps& maps) {
    const Ring ring(maps);
    if (threadIdx.x == 0) {
      handed_over().init(32 * Ring::multiplying_warps);
      taken().init(32 * formula_warps);
    }
    share_barriers();
    await_previous_kernel();
    // The block starts with 128 registers for each thread, and the sums alone need as many.
    if (own_warpgroup() >= 2) {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 160;");
      multiply(ring, run);
    } else {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 96;");
      if (threadIdx.x < 32 * formula_warps) {
        run_formulas(ring, run);
      } else if (threadIdx.x == 32 * formula_warps) {
        copy(ring, run);
      }
    }
  }

 private:
  using Row = typename Chain::Row;
  static constexpr int width = Row::span;
  using Ring = OperandRing<width, Stages, Backward, Sharers>;
  static constexpr int turns = ceil_div(Terms, square_side);
  static constexpr int formula_warps = 7;
  static constexpr bool preloads = Backward && exists<typename Chain::Slope>;
  static constexpr int rows_at_once = preloads ? 10 : 1;

  LAMINA_INLINE static Barrier handed_over() { return Ring::spare_barrier(0); }
  LAMINA_INLINE static Barrier taken() { return Ring::spare_barrier(1); }

  LAMINA_INLINE static int first_row(int tile) { return (blockIdx.x + tile * gridDim.x) * Ring::height; }

  /// Blocks that share weights must go on for as long as the first of them.
  LAMINA_INLINE static bool has_tile(const Run& run, int tile) {
    return first_row(tile) - static_cast<int>(blockIdx.x % Sharers) * Ring::height < run.rows;
  }

  LAMINA_INLINE static void copy(const Ring& ring, const Run& run) {
    int turn = 0;
    for (int tile = 0; has_tile(run, tile); ++tile) {
#pragma unroll 1
      for (int term = 0; term < Terms; term += square_side, ++turn) {
        ring.copy_weights(turn, term, blockIdx.z * width);
        ring.copy_rows(turn, term, first_row(tile));
      }
    }
    // The block must outlive the others' last arrivals at its barriers.
    for (int stage = 0; stage < Stages; ++stage) ring.await_free(turn + stage);
  }

  LAMINA_INLINE static void multiply(const Ring& ring, const Run& run) {
    const int own_row = threadIdx.x / 32 % Ring::multiplying_warps * 16 + threadIdx.x % 16;
    typename Ring::Sums sums;
    for (int tile = 0; has_tile(run, tile); ++tile) {
      ring.multiply(sums, tile * turns, turns);
      taken().await(tile - 1);
#pragma unroll
      for (int column = 0; column < width; column += 16) {
        const int place = swizzled(own_row, column + threadIdx.x % 32 / 16 * 8, width);
        store_matrices(reinterpret_cast<Bf16*>(ring.spare()) + place, round_fragment(&sums[column / 2]));
      }
      handed_over().arrive();
    }
  }

  LAMINA_INLINE static void run_formulas(const Ring& ring, const Run& run) {
    Context c(run);
    PreloadedSite<Row, Chain::sums, typename Chain::Slope> site(c);
    for (int tile = 0; has_tile(run, tile); ++tile) {
      const int rows = smaller(Ring::height, run.rows - first_row(tile));
#pragma unroll 1
      for (int first = threadIdx.x / 32; first < Ring::height; first += formula_warps * rows_at_once)
        run_rows(site, ring, tile, first, rows);
      taken().arrive();
    }
    if constexpr (Backward) {
      flush_sums<32 * formula_warps>(site, reinterpret_cast<Real*>(ring.spare()), typename Chain::Sinks{},
                                     detail::IndicesTo<Chain::sums>{});
    }
  }

  template <class Site>
  LAMINA_INLINE static void run_rows(Site& site, const Ring& ring, int tile, int first, int rows) {
    Array<decltype(site.preloaded), rows_at_once> slopes{};
    if constexpr (preloads) {
#pragma unroll
      for (int i = 0; i < rows_at_once; ++i) {
        const int row = first + i * formula_warps;
        if (row < rows && Row::within(0, padded(Row::width)))
          copy16(&slopes[i], Chain::Slope::row(site.c, first_row(tile) + row) + Row::column(0));
      }
    }
    if (first < formula_warps) handed_over().await(tile);
#pragma unroll
    for (int i = 0; i < rows_at_once; ++i) {
      const int row = first + i * formula_warps;
      if (row >= rows) break;
      site.row = first_row(tile) + row;
      site.preloaded = slopes[i];
      Row sums;
      load<Row::count>(
          reinterpret_cast<const Bf16*>(ring.spare()) + swizzled(row, threadIdx.x % 32 * Row::count, width),
          sums.values.items);
      if constexpr (Backward) {
        Chain::backward(site, sums);
      } else {
        Chain::forward(site, sums);
      }
    }
  }
};

}  // namespace lamina
