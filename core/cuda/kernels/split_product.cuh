#pragma once

// A product of a small batch and a large matrix on sm_90. The blocks of a cluster share out the terms, so that each
// reads little, and then trade their sums, so that each runs the formulas on one fragment of every 16 rows.

#include "cuda/kernels/fragment_site.cuh"
#include "cuda/kernels/operand_ring.cuh"

namespace lamina {

/// The grid's x is the tiles of rows times `Splits`, and its z the tiles of columns.
template <int Columns, int Terms, bool ByTerms, int Splits, int Stages> struct SplitProduct {
  template <class Epilogue> LAMINA_INLINE static void run(const Run& run, const ProductMaps& maps) {
    Context c(run);

    const Ring ring(maps);

    if (threadIdx.x == 0) {
      has_room().init(Splits);
      received().init(1);
      received().announce(traded_bytes);
    }
    share_barriers();
    const int rank = blockIdx.x % Splits;
    const int row = blockIdx.x / Splits * Ring::height;
    const int column = blockIdx.z * width;
    if (threadIdx.x >= multipliers) {
      if (threadIdx.x == multipliers) copy(ring, rank * turns * square_side, row, column);
      return;
    }

    await_previous_kernel();
    typename Ring::Sums sums;
    ring.multiply(sums, 0, turns);
    const Sums16 total = trade(ring, sums, rank);

    const int own_row = row + threadIdx.x / 32 * 16;
    const int own_column = column + rank * 16;
    if (own_row < run.rows && own_column < Columns) epilogue<Epilogue>(c)(own_row, own_column, total);
  }

 private:
  static constexpr int width = 16 * Splits;
  using Ring = OperandRing<width, Stages, ByTerms, 1>;
  static constexpr int multipliers = 32 * Ring::multiplying_warps;
  static constexpr int turns = ceil_div(Terms, Splits* square_side);

  static constexpr int traded_bytes = (Splits - 1) * multipliers * sizeof(Sums16);
  static_assert(traded_bytes <= Ring::stage_bytes);

  LAMINA_INLINE static Barrier has_room() { return Ring::spare_barrier(0); }
  LAMINA_INLINE static Barrier received() { return Ring::spare_barrier(1); }

  LAMINA_INLINE static void copy(const Ring& ring, int first_term, int row, int column) {
    // The kernel just before a product never updates its weights, so they may be read while that kernel still runs.
    for (int turn = 0; turn < turns; ++turn) {
      const int term = first_term + turn * square_side;
      turn < Stages ? ring.copy_weights(turn, term, column) : ring.prefetch_weights(term, column);
    }
    await_previous_kernel();
    for (int turn = 0; turn < turns; ++turn) {
      const int term = first_term + turn * square_side;
      if (turn >= Stages) ring.copy_weights(turn, term, column);
      ring.copy_rows(turn, term, row);
    }
    // The first stage that is needed no more takes the other blocks' sums.
    ring.await_free(turns);
    for (int rank = 0; rank < Splits; ++rank) has_room().arrive_in_block(rank);
  }

  /// Sends fragment i to block i, and adds up what the others send.
  LAMINA_INLINE static Sums16 trade(const Ring& ring, const typename Ring::Sums& sums, int rank) {
    const auto place = [&](int sender, int half) {
      return reinterpret_cast<float*>(ring.stage(turns)) + ((sender * 2 + half) * multipliers + threadIdx.x) * 4;
    };
    has_room().await(0);
    Sums16 total;
#pragma unroll
    for (int owner = 0; owner < Splits; ++owner) {
      if (owner == rank) {
        for (int i = 0; i < 8; ++i) total[i] = sums[8 * owner + i];
        continue;
      }
      for (int half = 0; half < 2; ++half) {
        send_four(owner, shared_address(place(rank - (rank > owner), half)), &sums[8 * owner + 4 * half], received());
      }
    }
    received().await(0);
#pragma unroll
    for (int i = 0; i < 2 * (Splits - 1); ++i) {
      Array<float, 4> four;
      load<4>(place(i / 2, i % 2), four.items);
      for (int k = 0; k < 4; ++k) total[i % 2 * 4 + k] += four[k];
    }
    return total;
  }
};

}  // namespace lamina
