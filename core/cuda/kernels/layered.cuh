#pragma once

// The kernels that stand between the matrix products on the layered path.

#include "cuda/kernels/chain.cuh"

namespace lamina {

template <class Input, int Threads> LAMINA_INLINE void gather_kernel(const Run& run) {
  using T = typename Input::Element;
  constexpr int piece = 16 / sizeof(T);
  constexpr int pieces = padded(job::inputs) / piece;
  const Context c(run);
  const Index i = Index{blockIdx.x} * Threads + threadIdx.x;
  const int row = static_cast<int>(i / pieces);
  const int column = static_cast<int>(i % pieces) * piece;
  uint4 bytes{};
  if (row < run.rows) bytes = gather16<T>(run.samples, c.marked_sample(row), column);
  await_previous_kernel();
  if (row < run.rows) copy16(Input::row(c, row) + column, &bytes);
}

/// A block works for one member, whose parameters are then the same in all its rows. Only to average predictions does
/// it take every member in turn.
template <class Chain, bool Backward, int Threads, class LossPartials> LAMINA_INLINE void chain_kernel(const Run& run) {
  constexpr int rows_per_pass = Threads / Chain::Row::group;
  constexpr int turns = exists<typename Chain::Loss> && !job::training ? Chain::members : 1;
  Context c(run);
  await_previous_kernel();
#pragma unroll 1
  for (int turn = 0; turn < turns; ++turn) {
    const int block = c.take_member<Chain::members>(blockIdx.x * turns + turn);
    chain_on_rows<Chain, Backward, Threads>(SiteOf<Chain>(c), block * rows_per_pass,
                                            gridDim.x * turns / Chain::members * rows_per_pass, run.rows,
                                            reinterpret_cast<Real*>(shared_memory));
  }
  if constexpr (exists<LossPartials>) leave_loss<LossPartials, Threads>(c);
}

/// The gradient of rows that were repeated for the members is the sum of the members'.
template <class From, class To, int Threads> LAMINA_INLINE void sum_members_kernel(const Run& run) {
  constexpr int run_length = 4;
  const Context c(run);
  const Index i = (Index{blockIdx.x} * Threads + threadIdx.x) * run_length;
  const int row = static_cast<int>(i / To::stride);
  await_previous_kernel();
  if (row >= run.rows) return;
  Array<Real, run_length> sums{};
#pragma unroll 16
  for (int member = 0; member < From::members; ++member) {
    Array<Real, run_length> values;
    load<run_length>(From::row(c, row * From::members + member) + i % To::stride, values.items);
    for (int k = 0; k < run_length; ++k) sums[k] += values[k];
  }
  store<run_length>(To::row(c, row) + i % To::stride, sums.items);
}

}  // namespace lamina
