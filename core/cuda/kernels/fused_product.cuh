#pragma once

// The layered path's own matrix product, for batches so small that a second kernel for the formulas would take as long
// as the product. Its epilogue runs them on the sums.

#include "cuda/kernels/fragment_site.cuh"

namespace lamina {

/// A block computes Height by Width results, `Depth` terms at a time through `Stages` buffers, and its warps share
/// the terms. `Right` is the weights: [Columns, Terms], or [Terms, Columns] where it is `ByTerms`.
template <class Left, class Right, int Columns, int Terms, bool ByTerms, int Height, int Width, int Depth, int Stages>
struct FusedProduct {
  static constexpr int threads = 256;

  template <class Epilogue> LAMINA_INLINE static void run(const Run& run) {
    Context c(run);
    const int row = blockIdx.x / across * Height;
    const int column = blockIdx.x % across * Width;
    // The kernel just before a product never updates its weights, so they may be read while that kernel still runs.
    for (int part = 0; part < Stages - 1; ++part) stage_right(c, part, column);
    await_previous_kernel();
    for (int part = 0; part < Stages - 1; ++part) stage_left(c, part, row);

    const int warp = threadIdx.x / 32;
    const int split = warp % splits;
    const int own_row = warp / splits / (Width / 16 / along) * down * 16;
    const int own_column = warp / splits % (Width / 16 / along) * along * 16;
    WarpTile<down, along, true> tile;
#pragma unroll 1
    for (int part = 0; part < parts; ++part) {
      await_copies<Stages - 2>();
      __syncthreads();
      stage_right(c, part + Stages - 1, column);
      stage_left(c, part + Stages - 1, row);
#pragma unroll
      for (int term = 0; term < Depth; term += 16 * splits) {
        tile.template add<false, ByTerms>(left(part), Depth, own_row, right(part), right_stride, own_column,
                                          term + 16 * split);
      }
    }

    __syncthreads();
#pragma unroll
    for (int i = 0; i < down * along; ++i) {
      const int fragment = (own_row / 16 + i / along) * (Width / 16) + own_column / 16 + i % along;
      for (int half = 0; half < 2; ++half)
        store<4>(partial(fragment, split, half), &tile.sums[i / along][i % along][4 * half]);
    }
    __syncthreads();
    for (int fragment = warp; fragment < Height / 16 * (Width / 16); fragment += threads / 32) {
      Sums16 sums{};
#pragma unroll
      for (int i = 0; i < 2 * splits; ++i) {
        Array<float, 4> four;
        load<4>(partial(fragment, i / 2, i % 2), four.items);
        for (int k = 0; k < 4; ++k) sums[i % 2 * 4 + k] += four[k];
      }
      const int first_row = row + fragment / (Width / 16) * 16;
      const int first_column = column + fragment % (Width / 16) * 16;
      if (first_row < run.rows && first_column < Columns) epilogue<Epilogue>(c)(first_row, first_column, sums);
    }
  }

 private:
  static constexpr int across = ceil_div(Columns, Width);
  static constexpr int parts = ceil_div(Terms, Depth);
  static constexpr int down = smaller(Height / 16, 2);
  static constexpr int along = smaller(Width / 16, 2);
  static constexpr int splits = threads / 32 / (Height / 16 / down * (Width / 16 / along));
  static constexpr int right_stride = ByTerms ? Width : Depth;
  static constexpr int left_size = Height * Depth;
  static constexpr int stage_size = left_size + Width * Depth;

  LAMINA_INLINE static Bf16* left(int part) {
    return reinterpret_cast<Bf16*>(shared_memory) + part % Stages * stage_size;
  }
  LAMINA_INLINE static Bf16* right(int part) { return left(part) + left_size; }

  LAMINA_INLINE static float* partial(int fragment, int split, int half) {
    return reinterpret_cast<float*>(shared_memory) +
           (((fragment * splits + split) * 2 + half) * 32 + threadIdx.x % 32) * 4;
  }

  LAMINA_INLINE static void stage_right(const Context& c, int part, int column) {
    if (part >= parts) return;
    if constexpr (ByTerms) {
      stage_window<Right, Depth, Width, threads>(c, right(part), part * Depth, column, Terms);
    } else {
      stage_window<Right, Width, Depth, threads>(c, right(part), column, part * Depth, Columns);
    }
  }

  LAMINA_INLINE static void stage_left(const Context& c, int part, int row) {
    if (part < parts) stage_window<Left, Height, Depth, threads>(c, left(part), row, part * Depth, c.run.rows);
    end_copy_group();
  }
};

}  // namespace lamina
