#pragma once

// Ways to move data from sm_90 on: barriers in shared memory, tensor copies and clusters.
// Addresses in shared memory are plain numbers here.

#include "cuda/kernels/memory.cuh"
#include "cuda/kernels/run.h"

namespace lamina {

/// The same place in another block of the cluster.
LAMINA_INLINE unsigned in_block(unsigned address, unsigned rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

/// An mbarrier. A round, which PTX calls a phase, ends when all its arrivals and the bytes that they announced have
/// come.
struct Barrier {
  static constexpr int bytes = 8;
  unsigned address;

  LAMINA_INLINE void init(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }
  LAMINA_INLINE void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }
  LAMINA_INLINE void arrive_in_block(unsigned rank) const {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(address, rank)) : "memory");
  }
  LAMINA_INLINE void announce(int count) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(count) : "memory");
  }

  /// Rounds count from 0, and round -1 has ended from the start.
  LAMINA_INLINE void await(int round) const {
    asm volatile(
        "{ .reg .pred ended;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
        "@!ended bra again; }" ::"r"(address),
        "r"(round & 1)
        : "memory");
  }
};

/// Every thread of the cluster calls this between the barriers' `init` and their first use.
LAMINA_INLINE void share_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  __syncthreads();
  asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

/// Starts to copy a square of a matrix to shared memory, in each of the cluster's first `Blocks` blocks or else in this
/// one. Whatever lies outside the matrix becomes zero.
template <int Blocks = 1>
LAMINA_INLINE void copy_square(unsigned target, const MatrixMap& map, int trial, int row, int column, Barrier done) {
  if constexpr (Blocks == 1) {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];" ::
            "r"(target),
        "l"(&map), "r"(column), "r"(row), "r"(trial), "r"(done.address)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
        "[%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(target),
        "l"(&map), "r"(column), "r"(row), "r"(trial), "r"(done.address),
        "h"(static_cast<unsigned short>((1 << Blocks) - 1))
        : "memory");
  }
}

LAMINA_INLINE void prefetch_square(const MatrixMap& map, int trial, int row, int column) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(&map), "r"(column), "r"(row),
               "r"(trial));
}

LAMINA_INLINE void prefetch_map(const MatrixMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

/// Stores four values in another block of the cluster, where they count towards `done`.
LAMINA_INLINE void send_four(unsigned rank, unsigned target, const float* values, Barrier done) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
                   in_block(target, rank)),
               "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]), "r"(in_block(done.address, rank))
               : "memory");
}

}  // namespace lamina
