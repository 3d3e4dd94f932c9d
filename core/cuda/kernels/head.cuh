#pragma once

// The layered path's last product, its loss and the product back to its input, as one kernel. With few outputs each of
// the three would take little more than the time to start it.

#include "cuda/kernels/chain.cuh"
#include "cuda/kernels/fragment_site.cuh"

namespace lamina {

/// A block takes 16 rows of one member. Those along z repeat the forward, and share out the columns of the backward.
/// `Loss` is the last chain, with its Input and InputGradient in shared memory, and `Dy` is where the update looks for
/// that gradient. The other places in shared memory are for the operands and the warps' `Parts`.
template <class Loss, class Weights, class X, class Dy, class OwnWeights, class OwnX, class Parts, class LossPartials>
struct Head {
  template <class Epilogue> LAMINA_INLINE static void run(const Run& run) {
    Context c(run);
    c.first_row = c.take_member<Loss::members>(blockIdx.x) * height;
    const int rows = smaller(height, run.rows - c.first_row);
    if (rows > 0) stage<Weights, OwnWeights, outputs>(c);
    EarlySite<Loss> site(c, rows > 0 ? c.marked_sample(smaller(threadIdx.x / Loss::Row::group, rows - 1)) : 0);
    site.fetch();
    await_previous_kernel();
    if (rows > 0) forward(c);
    chain_on_rows<Loss, false, threads>(site, 0, threads / Loss::Row::group, rows, Parts::row(c, 0));
    if (rows > 0) backward<Epilogue>(c);
    c.first_row = 0;
    if (blockIdx.z == 0) leave_loss<LossPartials, threads>(c);
  }

 private:
  using Sums = typename Loss::Input;
  using OwnDy = typename Loss::InputGradient;
  static constexpr int threads = 256;
  static constexpr int warps = threads / 32;
  static constexpr int height = 16;
  static constexpr int inputs = X::stride;
  static constexpr int outputs = Dy::stride;

  template <class From, class To, int Rows> LAMINA_INLINE static void stage(const Context& c) {
    for (unsigned i = threadIdx.x * 8; i < Rows * inputs; i += threads * 8)
      copy16_async(To::row(c, i / inputs) + i % inputs, From::row(c, i / inputs) + i % inputs);
    end_copy_group();
  }

  /// The warps share out the terms.
  LAMINA_INLINE static void forward(const Context& c) {
    stage<X, OwnX, height>(c);
    await_copies<0>();
    __syncthreads();
    WarpTile<1, outputs / 16> tile;
    for (int term = threadIdx.x / 32 * 16; term < inputs; term += 16 * warps)
      tile.template add<false, false>(OwnX::row(c, 0), OwnX::stride, 0, OwnWeights::row(c, 0), OwnWeights::stride, 0,
                                      term);
    tile.store_to(Parts::row(c, threadIdx.x / 32 * height), Parts::stride);
    __syncthreads();
    for (unsigned i = threadIdx.x; i < height * outputs; i += threads) {
      Real sum = 0;
#pragma unroll
      for (int warp = 0; warp < warps; ++warp) sum += Parts::row(c, warp * height + i / outputs)[i % outputs];
      Sums::row(c, i / outputs)[i % outputs] = sum;
      OwnDy::row(c, i / outputs)[i % outputs] = {};
    }
    __syncthreads();
  }

  template <class Epilogue> LAMINA_INLINE static void backward(Context& c) {
    __syncthreads();
    if (const unsigned i = threadIdx.x * 8; blockIdx.z == 0 && i < height * outputs)
      copy16(Dy::row(c, i / outputs) + i % outputs, OwnDy::row(c, i / outputs) + i % outputs);
    for (int column = (blockIdx.z * warps + threadIdx.x / 32) * 16; column < inputs; column += 16 * warps * gridDim.z) {
      WarpTile<1, 1> tile;
#pragma unroll
      for (int term = 0; term < outputs; term += 16)
        tile.template add<false, true>(OwnDy::row(c, 0), OwnDy::stride, 0, OwnWeights::row(c, 0), OwnWeights::stride,
                                       column, term);
      epilogue<Epilogue>(c)(0, column, tile.sums[0][0]);
    }
  }
};

}  // namespace lamina
