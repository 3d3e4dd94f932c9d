#pragma once

// The resident path: a block keeps the weights in shared memory and the weight gradients in its registers while it
// goes through its tiles. Where it has the whole batch, it updates the weights too and goes on to the next step.

#include "cuda/kernels/tile.cuh"
#include "cuda/kernels/update.cuh"

namespace lamina {

/// Calls `visit(index)` for each four values of a tensor. Small tensors start at different warps, to run side by side.
template <class Tensor, class Visit> LAMINA_INLINE void for_each_four(Visit visit) {
  const int thread = (threadIdx.x + job::tile_threads - Tensor::offset / 64 % tile_warps * 32) % job::tile_threads;
#pragma unroll 4
  for (int first = 0; first < Tensor::size; first += 4 * job::tile_threads) {
    if (Tensor::size % (4 * job::tile_threads) == 0 || first + 4 * thread < Tensor::size) visit(first + 4 * thread);
  }
}

template <class Place, int Stride> LAMINA_INLINE auto* element_of(const Context& c, int index) {
  return Place::row(c, index / Stride) + index % Stride;
}

/// A tensor with its `Copy`, which the tiles read, and the place of its `Gradient`, both in shared memory.
template <class Tensor, class Copy, class Gradient> struct ResidentTensor {
  LAMINA_INLINE static void load_copy(const Context& c) {
    for_each_four<Tensor>([&](int index) {
      Array<Real, 4> weights;
      load<4>(StateArrays::of(c).weights + Tensor::offset + index, weights.items);
      store<4>(element_of<Copy, Tensor::stride>(c, index), weights.items);
    });
  }

  LAMINA_INLINE static void update(const Context& c, const StateArrays& state, const UpdateScalars<Real>& scalars) {
    if constexpr (exists<Gradient>) {
      // Several loads must be in flight before the first store, which the compiler cannot move them past.
      constexpr int pass = 4 * job::tile_threads;
      constexpr int depth = smaller(ceil_div(Tensor::size, pass), 4);
      const int own =
          4 * ((threadIdx.x + job::tile_threads - Tensor::offset / 64 % tile_warps * 32) % job::tile_threads);
#pragma unroll 1
      for (int first = own; first < Tensor::size; first += depth * pass) {
        Array<Four<false>, depth> fours;
        const auto inside = [&](int i) {
          return Tensor::size % (depth * pass) == 0 || first + i * pass < Tensor::size;
        };
#pragma unroll
        for (int i = 0; i < depth; ++i) {
          if (inside(i)) fours[i].fetch(state, Tensor::offset + first + i * pass);
        }
#pragma unroll
        for (int i = 0; i < depth; ++i) {
          if (!inside(i)) continue;
          const int index = first + i * pass;
          Array<Real, 4> gradient;
          load<4>(element_of<Gradient, Tensor::stride>(c, index), gradient.items);
          fours[i].update(state, Tensor::offset + index, scalars, Tensor::decays, gradient.items);
          store<4>(element_of<Copy, Tensor::stride>(c, index), fours[i].weights.items);
        }
      }
    }
  }

  template <class Partials> LAMINA_INLINE static void leave_partial(const Context& c) {
    if constexpr (exists<Gradient>) {
      for_each_four<Tensor>([&](int index) {
        Array<Real, 4> gradient;
        load<4>(element_of<Gradient, Tensor::stride>(c, index), gradient.items);
        store<4>(Partials::row(c, blockIdx.x) + Tensor::offset + index, gradient.items);
      });
    }
  }
};

template <class Place, int Count> LAMINA_INLINE void clear(const Context& c) {
  for (int i = threadIdx.x; i < Count; i += job::tile_threads) Place::row(c, 0)[i] = 0;
}

/// A weight gradient [Outputs, Inputs] in the block's registers. `Bias` gathers the bias's, or is None.
template <class X, class Dy, int Outputs, int Inputs, class Gradient, class Bias> struct FragmentGradient {
  static constexpr WarpShape shape = best_warp_shape(Outputs / 16, Inputs / 16, 8);
  static constexpr int across = Inputs / 16 / shape.across;
  static constexpr int shares = Outputs / 16 / shape.down * across;
  static constexpr int rounds = ceil_div(shares, tile_warps);

  Array<WarpTile<shape.down, shape.across>, rounds> tiles;

  template <class Visit> LAMINA_INLINE void for_each_share(Visit visit) {
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      // From the last warp down, since the first ones have the most of the product that runs beside this one.
      const int share = round * tile_warps + tile_warps - 1 - threadIdx.x / 32;
      if (shares % tile_warps == 0 || share < shares)
        visit(tiles[round], share / across * shape.down * 16, share % across * shape.across * 16);
    }
  }

  LAMINA_INLINE void add_tile(const Context& c) {
    for_each_share([&](auto& tile, int row, int column) {
      constexpr int down = shape.down;
      Array<Array<float, 4>, down> bias{};
#pragma unroll
      for (int term = 0; term < job::tile_rows; term += 16) {
        tile.template add<true, true>(Dy::row(c, 0), Dy::stride, row, X::row(c, 0), X::stride, column, term,
                                      exists<Bias> && column == 0 ? &bias : nullptr);
      }
      if constexpr (exists<Bias>) {
        if (column != 0 || threadIdx.x % 4 != 0) return;
#pragma unroll
        for (int i = 0; i < 2 * down; ++i)
          Bias::row(c, 0)[row + i / 2 * 16 + fragment_row(i % 2 * 2)] += bias[i / 2][i % 2 * 2];
      }
    });
  }

  /// `Gradient` lies over the tile's buffers, so this comes after the last tile.
  LAMINA_INLINE void finish(const Context& c) {
    for_each_share(
        [&](auto& tile, int row, int column) { tile.store_to(Gradient::row(c, row) + column, Gradient::stride); });
  }
};

/// The same without tensor cores, summed in shared memory.
template <class X, class Dy, int Outputs, int Inputs, class Gradient, class Bias> struct PlainGradient {
  bool started = false;

  LAMINA_INLINE void add_tile(const Context& c) {
    for (int i = job::tile_threads - 1 - threadIdx.x; i < Outputs * Inputs / 4; i += job::tile_threads) {
      const int output = i / (Inputs / 4);
      const int input = i % (Inputs / 4) * 4;
      Array<Real, 4> sums{};
      Real bias = 0;
      if (started) load<4>(Gradient::row(c, output) + input, sums.items);
#pragma unroll 8
      for (int row = 0; row < job::tile_rows; ++row) {
        Array<Real, 4> x;
        load<4>(X::row(c, row) + input, x.items);
        const Real dy = Dy::row(c, row)[output];
        for (int k = 0; k < 4; ++k) sums[k] += dy * x[k];
        bias += dy;
      }
      store<4>(Gradient::row(c, output) + input, sums.items);
      if constexpr (exists<Bias>) {
        if (input == 0) Bias::row(c, 0)[output] += bias;
      }
    }
    started = true;
  }

  LAMINA_INLINE void finish(const Context&) {}
};

/// The gradient of `Program::Tensors` over this block's tiles, left in shared memory.
template <class Program> LAMINA_INLINE void resident_gradient(Context& c) {
  clear<typename Program::VectorSums, Program::vector_values>(c);
  Program program;
  c.loss = 0;
#pragma unroll 1
  for (int tile = blockIdx.x; tile < Program::tiles; tile += Program::blocks) {
    c.first_row = tile * job::tile_rows;
    program.run_tile(c);
  }
  c.first_row = 0;
  program.finish(c);
}

/// Several blocks share a batch, and the optimizer kernel adds up their gradients.
template <class Program, class Partials, class LossPartials, class... Tensors>
LAMINA_INLINE void resident_share_kernel(const Run& run, List<Tensors...>) {
  Context c(run);
  await_previous_kernel();
  (Tensors::load_copy(c), ...);
  resident_gradient<Program>(c);
  leave_loss<LossPartials, job::tile_threads>(c);
  __syncthreads();
  (Tensors::template leave_partial<Partials>(c), ...);
}

LAMINA_INLINE void copy_state(const StateArrays& from, const StateArrays& to) {
  for (int i = threadIdx.x; i < job::tensor_size; i += job::tile_threads) {
    to.weights[i] = from.weights[i];
    to.first[i] = from.first[i];
    if constexpr (has_second_moment(job::rule)) to.second[i] = from.second[i];
  }
}

/// A block for each trial, for `run.steps` steps. `State`, if there is room for one, holds the weights and moments.
template <class Program, class State, class WarpLosses, class... Tensors>
LAMINA_INLINE void resident_steps_kernel(const Run& run, List<Tensors...>) {
  Context c(run);
  await_previous_kernel();
  StateArrays state = StateArrays::of(c);
  if constexpr (exists<State>) {
    state = {State::row(c, 0), State::row(c, 1), State::row(c, 2)};
    copy_state(StateArrays::of(c), state);
  }
  (Tensors::load_copy(c), ...);
#pragma unroll 1
  for (int i = 0; i < run.steps; ++i, ++c.step, ++c.slot) {
    prefetch(static_cast<const UpdateScalars<Real>*>(run.scalars) + c.slot * gridDim.y + c.trial);
    resident_gradient<Program>(c);
    leave_loss<WarpLosses, job::tile_threads>(c);
    const UpdateScalars<Real> scalars = step_scalars(c);
    __syncthreads();
    if (threadIdx.x == job::tile_threads - 1) {
      Real loss = 0;
      for (int warp = 0; warp < tile_warps; ++warp) loss += WarpLosses::row(c, 0)[warp];
      static_cast<Real*>(run.losses)[c.slot * gridDim.y + c.trial] = loss;
    }
    (Tensors::update(c, state, scalars), ...);
    __syncthreads();
  }
  if constexpr (exists<State>) copy_state(state, StateArrays::of(c));
}

}  // namespace lamina
