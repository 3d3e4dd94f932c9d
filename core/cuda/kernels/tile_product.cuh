#pragma once

// The products of one block's tile of rows, which lies in shared memory, with a layer's weights. `Left` is
// [tile_rows, Terms]. `Right` is [Columns, Terms], or [Terms, Columns] where it is `ByTerms`. Sizes include padding.

#include "cuda/kernels/fragment_site.cuh"

namespace lamina {

inline constexpr int tile_warps = job::tile_threads / 32;

/// The shape of a warp's share, in fragments, that takes the block the fewest loads and products.
struct WarpShape {
  int down;
  int across;
};

LAMINA_INLINE constexpr WarpShape best_warp_shape(int down, int across, int most) {
  WarpShape best{1, 1};
  int least = 1 << 30;
  for (int m = 1; m <= 4; ++m) {
    for (int n = 1; n <= 4; ++n) {
      if (down % m != 0 || across % n != 0 || m * n > most) continue;
      const int cost = ceil_div(down / m * (across / n), tile_warps) * (2 * m * n + m + n);
      if (cost < least) best = {m, n}, least = cost;
    }
  }
  return best;
}

/// Both operands in shared memory. Calls `finish(row, column, fragment)`.
template <class Left, class Right, int Columns, int Terms, bool ByTerms, class Finish>
LAMINA_INLINE void shared_product(Context& c, Finish finish) {
  constexpr WarpShape shape = best_warp_shape(job::tile_rows / 16, Columns / 16, 4);
  constexpr int across = Columns / 16 / shape.across;
  constexpr int shares = job::tile_rows / 16 / shape.down * across;
  for (int share = threadIdx.x / 32; share < shares; share += tile_warps) {
    const int row = share / across * shape.down * 16;
    const int column = share % across * shape.across * 16;
    WarpTile<shape.down, shape.across> tile;
#pragma unroll 8
    for (int term = 0; term < Terms; term += 16) {
      tile.template add<false, ByTerms>(Left::row(c, 0), Left::stride, row, Right::row(c, 0), Right::stride, column,
                                        term);
    }
#pragma unroll
    for (int m = 0; m < shape.down; ++m) {
#pragma unroll
      for (int n = 0; n < shape.across; ++n) finish(row + 16 * m, column + 16 * n, tile.sums[m][n]);
    }
    if constexpr (shares <= tile_warps) break;
  }
}

/// `Right` goes from the cache straight into registers. The order of a sum's terms is free, so each thread takes
/// eight neighbouring ones from both operands, in one load.
template <class Left, class Right, int Columns, int Terms, class Finish>
LAMINA_INLINE void streamed_product(Context& c, Finish finish) {
  constexpr int down = job::tile_rows / 16;
  constexpr int runs = Terms / 32;
  // A warp waits for all of its loads at once, so they go out in whole rounds and not one ahead of each product.
  constexpr int round = runs == 0 ? 1 : ceil_div(runs, ceil_div(runs, down > 2 ? 5 : 9));
  const int group = threadIdx.x % 32 / 4;
  const int lane = threadIdx.x % 4;
  for (int column = threadIdx.x / 32 * 16; column < Columns; column += tile_warps * 16) {
    const auto right = [&](int half) { return Right::row(c, column + 8 * half + group); };
    const auto left = [&](int m, int half) { return Left::row(c, 16 * m + 8 * half + group); };
    Array<Sums16, down> sums{};
    if constexpr (Terms % 32 != 0) {
      const auto tail = [&](const Bf16* row) { return reinterpret_cast<const uint2*>(row + 32 * runs)[lane]; };
      const uint2 first = tail(right(0)), second = tail(right(1));
#pragma unroll
      for (int m = 0; m < down; ++m) {
        const uint2 upper = tail(left(m, 0)), lower = tail(left(m, 1));
        multiply(sums[m], {upper.x, lower.x, upper.y, lower.y}, {first.x, first.y, second.x, second.y});
      }
    }
    // Inference runs too seldom to be worth the time that unrolling takes to compile.
#pragma unroll(job::training ? runs + 1 : 1)
    for (int start = 0; start < runs; start += round) {
      Array<Array<uint4, 2>, round> b;
#pragma unroll
      for (int i = 0; i < 2 * round; ++i) {
        if (start + i / 2 < runs)
          b[i / 2][i % 2] = __ldcg(reinterpret_cast<const uint4*>(right(i % 2) + 32 * (start + i / 2)) + lane);
      }
      __syncwarp();  // Keeps the assembler from moving each load down to its use.
#pragma unroll
      for (int i = 0; i < round; ++i) {
        if (start + i >= runs) break;
        const uint4 first = b[i][0], second = b[i][1];
#pragma unroll
        for (int m = 0; m < down; ++m) {
          const uint4 upper = reinterpret_cast<const uint4*>(left(m, 0) + 32 * (start + i))[lane];
          const uint4 lower = reinterpret_cast<const uint4*>(left(m, 1) + 32 * (start + i))[lane];
          multiply(sums[m], {upper.x, lower.x, upper.y, lower.y}, {first.x, first.y, second.x, second.y});
          multiply(sums[m], {upper.z, lower.z, upper.w, lower.w}, {first.z, first.w, second.z, second.w});
        }
      }
    }
#pragma unroll
    for (int m = 0; m < down; ++m) finish(16 * m, column, sums[m]);
  }
}

/// How many neighbouring threads share the terms of four results, so that the block has work for all.
LAMINA_INLINE constexpr int threads_per_sum(int shares, int terms) {
  int threads = 1;
  while (threads < 32 && 2 * threads * shares <= job::tile_threads && 2 * threads * 4 <= terms) threads *= 2;
  return threads;
}

/// In fp32 or fp64, without tensor cores. A thread takes four by four weights at a time, for a few rows.
template <class Left, class Right, int Columns, int Terms, bool ByTerms, class Result>
LAMINA_INLINE void plain_product(Context& c) {
  // Inference takes half as many rows, since a cold run waits longer for the compiler than for the kernel.
  constexpr int rows = smaller(job::tile_rows, (job::training ? 32 : 16) / sizeof(Real));
  constexpr int across = Columns / 4;
  constexpr int shares = job::tile_rows / rows * across;
  constexpr int sharers = threads_per_sum(shares, Terms);
  for (int first = threadIdx.x / 32 * 32 / sharers; first < shares; first += job::tile_threads / sharers) {
    const int own = first + threadIdx.x % 32 / sharers;
    const int share = smaller(own, shares - 1);
    const int row = share / across * rows;
    const int column = share % across * 4;
    Array<Array<Real, 4>, rows> sums{};
#pragma unroll(job::training ? 2 : 1)
    for (int term = threadIdx.x % sharers * 4; term < Terms; term += 4 * sharers) {
      Array<Array<Real, 4>, 4> w;
#pragma unroll
      for (int i = 0; i < 4; ++i)
        load<4>(ByTerms ? Right::row(c, term + i) + column : Right::row(c, column + i) + term, w[i].items);
#pragma unroll
      for (int r = 0; r < rows; ++r) {
        Array<Real, 4> x;
        load<4>(Left::row(c, row + r) + term, x.items);
#pragma unroll
        for (int i = 0; i < 16; ++i) sums[r][i % 4] += x[i / 4] * (ByTerms ? w[i / 4][i % 4] : w[i % 4][i / 4]);
      }
    }
#pragma unroll(job::training ? 5 : 1)
    for (int distance = sharers / 2; distance > 0; distance /= 2) {
#pragma unroll
      for (int i = 0; i < 4 * rows; ++i) sums[i / 4][i % 4] += __shfl_xor_sync(~0U, sums[i / 4][i % 4], distance);
    }
    if (own != share || threadIdx.x % sharers != 0) continue;
#pragma unroll
    for (int r = 0; r < rows; ++r) store<4>(Result::row(c, row + r) + column, sums[r].items);
  }
}

}  // namespace lamina
