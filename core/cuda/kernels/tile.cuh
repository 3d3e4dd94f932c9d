#pragma once

// The steps, besides products, from which a block's pass over one tile of rows is put together.

#include "cuda/kernels/chain.cuh"
#include "cuda/kernels/tile_product.cuh"

namespace lamina {

/// Calls `visit(row, column)` for each 16 bytes of a matrix, spread over the block.
template <class T, int Rows, int Columns, class Visit> LAMINA_INLINE void for_each_piece(Visit visit) {
  constexpr int piece = 16 / sizeof(T);
  constexpr int pieces = Columns / piece;
#pragma unroll 4
  for (int first = 0; first < Rows * pieces; first += job::tile_threads) {
    const int i = first + threadIdx.x;
    if (Rows * pieces % job::tile_threads == 0 || i < Rows * pieces) visit(i / pieces, i % pieces * piece);
  }
}

/// Also has the cache fetch the sample's target, which the loss will want soon.
template <class T> LAMINA_INLINE uint4 gather_with_target(const SampleViews& samples, int sample, int column) {
  if (job::training && column == 0) {
    job::targets == 0 ? prefetch(samples.labels + sample) : prefetch(segment_row<Real>(samples.targets, sample));
  }
  return gather16<T>(samples, sample, column);
}

/// Each row has its own threads, which look up its sample once and have all their loads in flight together.
template <class Input> LAMINA_INLINE void gather_tile(const Context& c) {
  using T = typename Input::Element;
  constexpr int piece = 16 / sizeof(T);
  constexpr int group = job::tile_threads / job::tile_rows;
  constexpr int count = smaller(ceil_div(padded(job::inputs), group * piece), 8);
  const int row = threadIdx.x / group;
  const int sample = Context::unmark(c.marked_sample(row));
  const SampleViews& samples = c.run.samples;
  for (int first = threadIdx.x % group * piece; first < padded(job::inputs); first += count * group * piece) {
    const auto for_each = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        if (first + i * group * piece < padded(job::inputs)) visit(i, first + i * group * piece);
      }
    };
    Array<uint4, count> bytes;
    for_each([&](int i, int column) { bytes[i] = gather_with_target<T>(samples, sample, column); });
    for_each([&](int i, int column) { copy16(Input::row(c, row) + column, &bytes[i]); });
  }
}

/// Starts to copy weights to shared memory.
template <class From, class To, int Rows, int Columns> LAMINA_INLINE void stage_tensor(const Context& c) {
  for_each_piece<typename To::Element, Rows, Columns>(
      [&](int row, int column) { copy16_async(To::row(c, row) + column, From::row(c, row) + column); });
}

/// Saves a tile's rows for a later kernel.
template <class From, class To> LAMINA_INLINE void save_tile(const Context& c) {
  for_each_piece<typename To::Element, job::tile_rows, To::stride>(
      [&](int row, int column) { copy16(To::row(c, row) + column, From::row(c, row) + column); });
}

/// Copies `Count` columns, from `First` on, to the columns from `Place` on, and clears the others from `Begin` to
/// `End`. Each row has the threads that it has in a chain.
template <class From, class To, int First, int Count, int Place, int Begin, int End>
LAMINA_INLINE void copy_tile_columns(const Context& c) {
  constexpr int group = job::tile_threads / job::tile_rows;
  const int row = threadIdx.x / group;
  for (int column = Begin + threadIdx.x % group; column < End; column += group) {
    const bool is_copied = column >= Place && column < Place + Count;
    narrow(To::row(c, row) + column, is_copied ? widen(*(From::row(c, row) + (column - Place + First))) : Real(0));
  }
}

template <class Chain> LAMINA_INLINE int row_in_tile() {
  return smaller(threadIdx.x / Chain::Row::group, job::tile_rows - 1);
}

/// A tile has no more rows than one pass of the block takes.
template <class Chain, bool Backward, class Scratch, class Site> LAMINA_INLINE void chain_on_tile(const Site& site) {
  chain_on_rows<Chain, Backward, job::tile_threads>(site, 0, job::tile_threads / Chain::Row::group, job::tile_rows,
                                                    Scratch::row(site.c, 0));
}

}  // namespace lamina
