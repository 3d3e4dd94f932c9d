#pragma once

#include "cuda/kernels/tile.cuh"

namespace lamina {

/// Fetches the rows of a block's next tile, and the samples of the one after, while the block works on this one.
/// So it reads the order up to two steps past the last.
template <class Program> class TileFeed {
  using Input = typename Program::Input;
  using T = typename Input::Element;
  static constexpr int piece = 16 / sizeof(T);
  static constexpr int pieces = padded(job::inputs) / piece;
  static constexpr int count = ceil_div(job::tile_rows * pieces, job::tile_threads);
  static constexpr bool fits_registers = count <= 2;

  const int* order;
  int tile = blockIdx.x;
  Array<int, fits_registers ? count : 1> samples;
  Array<uint4, fits_registers ? count : 1> bytes;
  /// The sample of the row that this thread takes in the loss: first for the next two tiles, and then for the current
  /// one.
  Array<int, 2> loss_samples{};
  int delivered_loss_sample = 0;

  /// From the last thread down, since the first ones have the most of a small product.
  template <class Visit> LAMINA_INLINE static void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const unsigned place = (i + 1) * job::tile_threads - 1 - threadIdx.x;
      if (place < job::tile_rows * pieces) visit(i, place / pieces, place % pieces * piece);
    }
  }

  LAMINA_INLINE void fetch_samples(const Context& c) {
    const int* of_tile = order + tile * job::tile_rows;
    if constexpr (fits_registers) for_each([&](int i, int row, int) { samples[i] = __ldg(of_tile + row); });
    loss_samples[1] = __ldg(of_tile + row_in_tile<typename Program::Loss>());
    tile += Program::blocks;
    if (tile >= Program::tiles) tile = blockIdx.x, order += c.run.orders * job::order_stride;
  }

  /// Loads share a few scoreboard counters, so the first use of a value also waits for loads that were issued after it.
  /// This uses the samples before any newer load is issued.
  LAMINA_INLINE void settle() {
    delivered_loss_sample = loss_samples[0];
    loss_samples[0] = loss_samples[1];
    if constexpr (fits_registers) {
      for_each([&](int i, int, int) {
        samples[i] = Context::unmark(samples[i]);
        asm volatile("" : "+r"(samples[i]));
      });
    }
  }

 public:
  LAMINA_INLINE explicit TileFeed(const Context& c) : order(c.run.order + c.order_index() * job::order_stride) {
    fetch_samples(c);
    settle();
    fetch_ahead(c);
  }

  LAMINA_INLINE int loss_sample() const { return delivered_loss_sample; }

  LAMINA_INLINE void deliver(const Context& c) {
    settle();
    if constexpr (fits_registers) {
      for_each([&](int i, int row, int column) { copy16(Input::row(c, row) + column, &bytes[i]); });
    } else {
      gather_tile<Input>(c);
    }
  }

  LAMINA_INLINE void fetch_ahead(const Context& c) {
    if constexpr (fits_registers) {
      for_each([&](int i, int, int column) { bytes[i] = gather_with_target<T>(c.run.samples, samples[i], column); });
    }
    fetch_samples(c);
  }
};

}  // namespace lamina
