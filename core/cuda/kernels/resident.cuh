#pragma once

// The resident path: a block keeps the weights in shared memory and the weight gradients in its registers while it
// goes through its tiles. Where it has the whole batch, it updates the weights too and goes on to the next step.

#include "cuda/kernels/tile_feed.cuh"
#include "cuda/kernels/update.cuh"

namespace lamina {

/// Small tensors start at different warps, to run side by side.
template <class Tensor> inline constexpr int first_thread = ceil_div(Tensor::offset, 128) % tile_warps * 32;

/// Calls `visit(index)` if this thread has four values of the tensor in that pass over it.
template <class Tensor, class Visit> LAMINA_INLINE void in_pass(int pass, Visit visit) {
  const unsigned thread = (threadIdx.x + job::tile_threads - first_thread<Tensor>) % job::tile_threads;
  const unsigned index = 4 * (pass * job::tile_threads + thread);
  if (4 * (pass + 1) * job::tile_threads <= Tensor::size || index < Tensor::size) visit(index);
}

template <class Tensor, class Visit> LAMINA_INLINE void for_each_four(Visit visit) {
#pragma unroll 4
  for (int pass = 0; pass < ceil_div(Tensor::size, 4 * job::tile_threads); ++pass) in_pass<Tensor>(pass, visit);
}

template <class Place, int Stride> LAMINA_INLINE auto* element_of(const Context& c, unsigned index) {
  return Place::row(c, index / Stride) + index % Stride;
}

/// A tensor with its `Copy`, which the tiles read, and the place of its `Gradient`, both in shared memory.
/// Where there is room for its `Remainders` too, the weights train there as two halves.
template <class Tensor, class Copy, class Gradient, class Remainders> struct ResidentTensor {
  using WeightStates = lamina::WeightStates<false, exists<Remainders>>;

  LAMINA_INLINE static StateArrays at(const Context& c, const StateArrays& all, int index) {
    StateArrays state = all + (Tensor::offset + index);
    if constexpr (exists<Remainders>) {
      state.rounded = element_of<Copy, Tensor::stride>(c, index);
      state.remainders = Remainders::row(c, 0) + index;
    }
    return state;
  }

  LAMINA_INLINE static void load_copy(const Context& c) {
    for_each_four<Tensor>([&](int index) {
      const StateArrays state = at(c, StateArrays::of(c), index);
      WeightStates four;
      load<4>(state.weights, four.weights.items);
      if constexpr (exists<Remainders>) {
        four.put_halves(state);
      } else {
        store<4>(element_of<Copy, Tensor::stride>(c, index), four.weights.items);
      }
    });
  }

  LAMINA_INLINE static void join_halves(const Context& c) {
    if constexpr (exists<Remainders>) {
      for_each_four<Tensor>([&](int index) {
        const StateArrays state = at(c, StateArrays::of(c), index);
        WeightStates four;
        four.fetch(state);
        four.join();
        store<4>(state.weights, four.weights.items);
      });
    }
  }

  /// The update takes four values for each thread in a pass, first with `fetch` and later with `update`.
  static constexpr int passes = exists<Gradient> ? ceil_div(Tensor::size, 4 * job::tile_threads) : 0;
  Array<WeightStates, passes + 1> fetched;

  template <int Pass> LAMINA_INLINE void fetch(const Context& c, const StateArrays& state) {
    if constexpr (Pass >= 0 && Pass < passes)
      in_pass<Tensor>(Pass, [&](int index) { fetched[Pass].fetch(at(c, state, index)); });
  }

  template <int Pass> LAMINA_INLINE void update(const Context& c, const StateArrays& state, const StepRule& rule) {
    if constexpr (Pass >= 0 && Pass < passes) {
      in_pass<Tensor>(Pass, [&](int index) {
        Array<Real, 4> gradient;
        load<4>(element_of<Gradient, Tensor::stride>(c, index), gradient.items);
        fetched[Pass].template update<Tensor>(at(c, state, index), rule, gradient.items);
        if constexpr (!exists<Remainders>)
          store<4>(element_of<Copy, Tensor::stride>(c, index), fetched[Pass].weights.items);
      });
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

/// The passes of all tensors' updates, one after another.
template <class... Tensors> struct AllPasses {
  template <int> LAMINA_INLINE void fetch(const Context&, const StateArrays&) {}
  template <int> LAMINA_INLINE void update(const Context&, const StateArrays&, const StepRule&) {}
};

template <class First, class... Rest> struct AllPasses<First, Rest...> {
  First first;
  AllPasses<Rest...> rest;

  template <int Pass> LAMINA_INLINE void fetch(const Context& c, const StateArrays& state) {
    first.template fetch<Pass>(c, state);
    rest.template fetch<Pass - First::passes>(c, state);
  }
  template <int Pass> LAMINA_INLINE void update(const Context& c, const StateArrays& state, const StepRule& rule) {
    first.template update<Pass>(c, state, rule);
    rest.template update<Pass - First::passes>(c, state, rule);
  }
};

/// Each pass is fetched `Ahead` passes before its use, since the compiler cannot move a load up past a store.
template <int Ahead, class... Tensors, int... Pass>
LAMINA_INLINE void update_all(const Context& c, const StateArrays& state, const StepRule& rule,
                              detail::Indices<Pass...>) {
  AllPasses<Tensors...> all;
  ((all.template fetch<Pass>(c, state), all.template update<Pass - Ahead>(c, state, rule)), ...);
}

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
        tile.add_rows(Dy::row(c, 0), Dy::stride, row, X::row(c, 0), X::stride, column, term, bias,
                      exists<Bias> && column == 0);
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

/// As FragmentGradient, but without tensor cores, and summed in shared memory.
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

/// The gradient over this block's tiles, left in shared memory.
template <class Program> LAMINA_INLINE void resident_gradient(Context& c, TileFeed<Program>& feed) {
  clear<typename Program::VectorSums, Program::vector_values>(c);
  Program program;
  c.loss = 0;
#pragma unroll 1
  for (int tile = blockIdx.x; tile < Program::tiles; tile += Program::blocks) {
    c.first_row = tile * job::tile_rows;
    feed.deliver(c);
    program.run_tile(c, feed);
  }
  c.first_row = 0;
  program.finish(c);
}

/// Several blocks share a batch, and the optimizer kernel adds up their gradients.
template <class Program, class Partials, class LossPartials, class... Tensors>
LAMINA_INLINE void resident_share_kernel(const Run& run, List<Tensors...>) {
  Context c(run);
  Program::prepare(c);
  TileFeed<Program> feed(c);
  await_previous_kernel();
  (Tensors::load_copy(c), ...);
  resident_gradient(c, feed);
  leave_loss<LossPartials, job::tile_threads>(c);
  __syncthreads();
  (Tensors::template leave_partial<Partials>(c), ...);
}

LAMINA_INLINE void copy_state(const StateArrays& from, const StateArrays& to) {
  for (int i = threadIdx.x; i < job::tensor_size; i += job::tile_threads) {
    to.weights[i] = from.weights[i];
#pragma unroll
    for (int k = 0; k < weight_states; ++k) to.values(k)[i] = from.values(k)[i];
  }
}

/// A block for each trial, for `run.steps` steps. `State`, if there is room for one, holds the weights and their state.
template <class Program, class State, class Losses, class... Tensors>
LAMINA_INLINE void resident_steps_kernel(const Run& run, List<Tensors...>) {
  Context c(run);
  Program::prepare(c);
  await_previous_kernel();
  StateArrays state = StateArrays::of(c);
  if constexpr (exists<State>) {
    state = {State::row(c, 0), State::row(c, 1)};
    copy_state(StateArrays::of(c), state);
  }
  (Tensors::load_copy(c), ...);
  TileFeed<Program> feed(c);
#pragma unroll 1
  for (int i = 0; i < run.steps; ++i, ++c.step, ++c.slot) {
    // On tensor cores the gradients need the registers, and a step is long enough to hide this load.
    constexpr bool loads_early = !is_same<typename Program::Input::Element, Bf16>;
    if constexpr (!loads_early) resident_gradient(c, feed);
    const FetchedRule rule(c);
    if constexpr (loads_early) resident_gradient(c, feed);
    Losses::row(c, 0)[threadIdx.x] = c.loss;
    __syncthreads();
    if (threadIdx.x >= job::tile_threads - 32) {
      Real loss = 0;
      for (int warp = 0; warp < tile_warps; ++warp) loss += Losses::row(c, 0)[32 * warp + threadIdx.x % 32];
      loss = warp_sum(loss);
      if (threadIdx.x % 32 == 0) static_cast<Real*>(run.losses)[c.slot * gridDim.y + c.trial] = loss;
    }
    constexpr int ahead = exists<State> ? 0 : 4;
    update_all<ahead, Tensors...>(c, state, rule.get(), detail::IndicesTo<(Tensors::passes + ... + ahead)>{});
    __syncthreads();
  }
  if constexpr (exists<State>) copy_state(state, StateArrays::of(c));
  (Tensors::join_halves(c), ...);
}

}  // namespace lamina
