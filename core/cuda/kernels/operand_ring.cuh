#pragma once

// The main loop of the products on sm_90. One thread copies the operands into a ring of stages in shared memory, and
// two warpgroups multiply them.

#include "cuda/kernels/hopper.cuh"
#include "cuda/kernels/warpgroup.cuh"

namespace lamina {

/// For 128 rows by `Width` results. The weights are [columns, terms], or [terms, columns] where they are `ByTerms`.
/// `Sharers` neighbouring blocks take the same weights, and each copies its share to all.
/// A turn is the use of a stage for the next `square_side` terms. Turns count on from one tile to the next.
template <int Width, int Stages, bool ByTerms, int Sharers> class OperandRing {
 public:
  static constexpr int height = 2 * square_side;
  static constexpr int multiplying_warps = 8;
  static constexpr int square_bytes = square_side * square_side * sizeof(Bf16);
  static constexpr int stage_bytes = (height + Width) / square_side * square_bytes;
  using Sums = Array<float, Width / 2>;

  /// Shared memory begins with the barriers, and the stages need an alignment of 1,024.
  LAMINA_INLINE explicit OperandRing(const ProductMaps& maps)
      : maps_(maps), stages_((shared_address(shared_memory) + barrier_bytes + 1023) / 1024 * 1024) {
    if (threadIdx.x != 0) return;
    prefetch_map(maps.left);
    prefetch_map(maps.right);
    for (int stage = 0; stage < Stages; ++stage) {
      filled(stage).init(1);
      emptied(stage).init(multiplying_warps * Sharers);
    }
  }

  /// What is left of shared memory for the kernel's own use.
  LAMINA_INLINE static Barrier spare_barrier(int index) { return barrier(2 * Stages + index); }
  LAMINA_INLINE char* spare() const { return pointer_to(stages_ + Stages * stage_bytes); }
  LAMINA_INLINE char* stage(int turn) const { return pointer_to(left(turn)); }

  /// Comes first in a turn, and waits for the stage to be free.
  LAMINA_INLINE void copy_weights(int turn, int term, int column) const {
    await_free(turn);
    filled(turn).announce(stage_bytes);
#pragma unroll
    for (int i = 0; i < Width / square_side; i += Sharers) {
      const int square = i + blockIdx.x % Sharers;
      const int first = column + square * square_side;
      copy_square<Sharers>(right(turn) + square * square_bytes, maps_.right, blockIdx.y, ByTerms ? term : first,
                           ByTerms ? first : term, filled(turn));
    }
  }

  LAMINA_INLINE void prefetch_weights(int term, int column) const {
#pragma unroll
    for (int first = column; first < column + Width; first += square_side)
      prefetch_square(maps_.right, blockIdx.y, ByTerms ? term : first, ByTerms ? first : term);
  }

  LAMINA_INLINE void copy_rows(int turn, int term, int row) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      copy_square(left(turn) + half * square_bytes, maps_.left, maps_.left_is_common ? 0 : blockIdx.y,
                  row + half * square_side, term, filled(turn));
    }
  }

  LAMINA_INLINE void await_free(int turn) const { emptied(turn).await(turn / Stages - 1); }

  /// The sums of this warp's 16 rows over `count` turns.
  LAMINA_INLINE void multiply(Sums& sums, int first_turn, int count) const {
    const int half = own_warpgroup() % 2;
    sums = {};
    pin(sums);
#pragma unroll 1
    for (int turn = first_turn; turn < first_turn + count; ++turn) {
      filled(turn).await(turn / Stages);
      const auto rows = in_squares<false>(left(turn) + half * square_bytes);
      begin_products();
#pragma unroll
      for (int term = 0; term < square_side; term += 16) {
        const auto weights = in_squares<ByTerms>(right(turn)) + term * (ByTerms ? square_side : 1) * sizeof(Bf16);
// One product of 256 columns would need more registers than the block starts with.
#pragma unroll
        for (int column = 0; column < Width; column += 128)
          start_product<smaller(Width, 128)>(&sums[column / 2], rows + term * sizeof(Bf16),
                                             weights + column / square_side * square_bytes);
      }
      end_products();
      // The other warpgroup keeps the tensor cores busy meanwhile, and the stage is free a turn sooner.
      await_products<0>();
      release(turn);
    }
    pin(sums);
  }

 private:
  static constexpr int barrier_bytes = (2 * Stages + 2) * Barrier::bytes;

  LAMINA_INLINE static Barrier barrier(unsigned index) {
    return {shared_address(shared_memory) + index * Barrier::bytes};
  }
  LAMINA_INLINE static Barrier filled(unsigned turn) { return barrier(turn % Stages); }
  LAMINA_INLINE static Barrier emptied(unsigned turn) { return barrier(Stages + turn % Stages); }

  LAMINA_INLINE static char* pointer_to(unsigned address) {
    return shared_memory + (address - shared_address(shared_memory));
  }
  LAMINA_INLINE unsigned left(unsigned turn) const { return stages_ + turn % Stages * stage_bytes; }
  LAMINA_INLINE unsigned right(unsigned turn) const { return left(turn) + 2 * square_bytes; }

  template <bool Transposed> LAMINA_INLINE static Descriptor<Transposed> in_squares(unsigned address) {
    return {address, square_bytes, 8 * square_side * sizeof(Bf16), true};
  }

  LAMINA_INLINE static void release(int turn) {
    __syncwarp();
    const unsigned lane = threadIdx.x % 32;
    if (lane < Sharers) Sharers == 1 ? emptied(turn).arrive() : emptied(turn).arrive_in_block(lane);
  }

  const ProductMaps& maps_;
  unsigned stages_;
};

}  // namespace lamina
