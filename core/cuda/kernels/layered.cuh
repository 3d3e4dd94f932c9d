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

template <class Chain, bool Backward, int Threads, class LossPartials> LAMINA_INLINE void chain_kernel(const Run& run) {
  constexpr int rows_per_pass = Threads / Chain::Row::group;
  Context c(run);
  await_previous_kernel();
  chain_on_rows<Chain, Backward, Threads>(SiteOf<Chain>(c), blockIdx.x * rows_per_pass, gridDim.x * rows_per_pass,
                                          run.rows, reinterpret_cast<Real*>(shared_memory));
  if constexpr (exists<LossPartials>) leave_loss<LossPartials, Threads>(c);
}

}  // namespace lamina
