#pragma once

// The optimizer kernel. It is a list of tasks, each of which takes some of the grid's blocks, finds its part of a
// gradient, and hands that to a Use: the update itself or, where the norm must be known first, a store.

#include "cuda/kernels/context.cuh"
#include "cuda/kernels/split_weight.h"
#include "cuda/kernels/step_rule.cuh"

namespace lamina {

inline constexpr int task_threads = 256;

/// A tensor's place in the layout. Rows and Stride include padding, and each of `Members` has so many rows.
template <Index Offset, Index Rows, Index Stride, bool Decays, bool Rounded, bool Transposed, bool Split,
          int Members = 1, int Group = 0, bool Orthogonalized = false>
struct Tensor {
  static constexpr int members = Members;
  static constexpr bool transposed = Transposed;
  static constexpr bool split = Split;
  static constexpr Index offset = Offset;
  static constexpr Index rows = Rows;
  static constexpr Index stride = Stride;
  static constexpr Index size = Members * Rows * Stride;
  static constexpr bool decays = Decays;
  static constexpr int group = Group;
  static constexpr bool orthogonalized = Orthogonalized;

  LAMINA_INLINE static const Real* values(const Context& c) { return c.of_trial<Real>(c.run.tensors.weights) + Offset; }

  /// Keeps the bf16 copy of four neighbouring weights current.
  LAMINA_INLINE static void publish(const Context& c, Index index, const Real* weights) {
    if constexpr (Rounded && !Split) store<4>(c.of_trial<Bf16>(c.run.tensors.rounded) + Offset + index, weights);
  }

  /// The address of a weight in the transposed bf16 copy. A task that owns a whole square uses it to write longer runs.
  LAMINA_INLINE static Bf16* transposed_at(const Context& c, Index row, Index column) {
    return c.of_trial<Bf16>(c.run.tensors.transposed) + Offset + column * Rows + row;
  }
  LAMINA_INLINE static void publish_transposed(const Context& c, Index index, const Real* weights) {
#pragma unroll
    for (int i = 0; i < 4; ++i) narrow(transposed_at(c, index / Stride, index % Stride + i), weights[i]);
  }
};

/// One trial's weights, and the values that are kept for each. Those lie `job::tensor_size` apart.
struct StateArrays {
  Real* weights;
  Real* state;
  Bf16* rounded = nullptr;
  Bf16* remainders = nullptr;

  LAMINA_INLINE static StateArrays of(const Context& c) {
    const TensorViews& all = c.run.tensors;
    return {c.of_trial<Real>(all.weights), static_cast<Real*>(all.state) + c.trial * (weight_states * job::tensor_size),
            c.of_trial<Bf16>(all.rounded), c.of_trial<Bf16>(all.remainders)};
  }

  LAMINA_INLINE StateArrays operator+(Index offset) const {
    return {weights + offset, state + offset, rounded + offset, remainders + offset};
  }
  LAMINA_INLINE Real* values(int which) const { return state + which * job::tensor_size; }
};

/// `state(k)` refers to the weight's value k. The gradient of an orthogonalized tensor is by now its direction.
template <class Tensor, class State, int... K>
LAMINA_INLINE void update_weight(const StepRule& rule, Real gradient, Real& weight, State state,
                                 detail::Indices<K...>) {
  const auto& formulas = rule.groups[Tensor::group];
  if constexpr (Tensor::orthogonalized) {
    [&](const auto& own) { own.matrix_update(weight, gradient); }(formulas);
  } else {
    formulas.update(weight, gradient, Tensor::decays, state(K)...);
  }
  if constexpr (job::averages) state(optimizer_states) += (weight - state(optimizer_states)) * rule.average_gain;
}

/// Four neighbouring weights with their state. `Streams` marks them as the first to leave the cache.
template <bool Streams, bool Split> struct WeightStates {
  Array<Real, 4> weights;
  Array<Array<Real, 4>, weight_states + 1> values;
  uint2 rounded, remainders;

  LAMINA_INLINE void fetch(const StateArrays& state) {
    if constexpr (Split) {
      rounded = *reinterpret_cast<const uint2*>(state.rounded);
      const auto* source = reinterpret_cast<const uint2*>(state.remainders);
      remainders = Streams ? __ldcs(source) : *source;
    } else {
      get(state.weights, weights);
    }
#pragma unroll
    for (int k = 0; k < weight_states; ++k) get(state.values(k), values[k]);
  }

  template <class Tensor>
  LAMINA_INLINE void update(const StateArrays& state, const StepRule& rule, const Real* gradient) {
    if constexpr (Split) join();
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      update_weight<Tensor>(
          rule, gradient[i], weights[i], [&](int k) -> Real& { return values[k][i]; },
          detail::IndicesTo<optimizer_states>{});
    }
    if constexpr (Split) {
      put_halves(state);
    } else {
      put(state.weights, weights);
    }
#pragma unroll
    for (int k = Tensor::orthogonalized ? optimizer_states : 0; k < weight_states; ++k) put(state.values(k), values[k]);
  }

  /// Turns a gradient into the direction that is to be orthogonalized.
  template <class Formulas, int... K>
  LAMINA_INLINE void direct(const StateArrays& state, const Formulas& formulas, Real* gradient, detail::Indices<K...>) {
#pragma unroll
    for (int i = 0; i < 4; ++i) gradient[i] = formulas.direction(gradient[i], values[K][i]...);
    (put(state.values(K), values[K]), ...);
  }

  LAMINA_INLINE void join() {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      weights[i] = join_weight(
          __byte_perm(i < 2 ? remainders.x : remainders.y, i < 2 ? rounded.x : rounded.y, i % 2 == 0 ? lower : upper));
    }
  }

  LAMINA_INLINE void put_halves(const StateArrays& state) {
    Array<unsigned, 4> halves;
#pragma unroll
    for (int i = 0; i < 4; ++i) halves[i] = split_weight(weights[i]);
    rounded = {__byte_perm(halves[0], halves[1], upper), __byte_perm(halves[2], halves[3], upper)};
    remainders = {__byte_perm(halves[0], halves[1], lower), __byte_perm(halves[2], halves[3], lower)};
    *reinterpret_cast<uint2*>(state.rounded) = rounded;
    auto* target = reinterpret_cast<uint2*>(state.remainders);
    Streams ? __stcs(target, remainders) : void(*target = remainders);
  }

 private:
  static constexpr bool streams = Streams && sizeof(Real) == sizeof(float);
  // Byte selectors for the lower halves of two words, and for their upper halves.
  static constexpr unsigned lower = 0x5410;
  static constexpr unsigned upper = 0x7632;

  LAMINA_INLINE static void get(const Real* source, Array<Real, 4>& values) {
    if constexpr (streams) {
      const float4 four = __ldcs(reinterpret_cast<const float4*>(source));
      values = {four.x, four.y, four.z, four.w};
    } else {
      load<4>(source, values.items);
    }
  }

  LAMINA_INLINE static void put(Real* target, const Array<Real, 4>& values) {
    if constexpr (streams) {
      __stcs(reinterpret_cast<float4*>(target), make_float4(values[0], values[1], values[2], values[3]));
    } else {
      store<4>(target, values.items);
    }
  }
};

/// One weight with its state, of a tensor that has no bf16 copy and whose rows need not be aligned.
struct WeightState {
  Real weight;
  Array<Real, weight_states + 1> values;
};

/// A step's rule on its way from memory. It comes as whole words, since a thread that unpacked a bool at once would
/// wait there for the load.
struct FetchedRule {
  using Words = Pack<unsigned, sizeof(StepRule) / sizeof(unsigned)>;
  Words words;

  LAMINA_INLINE explicit FetchedRule(const Context& c)
      : words(static_cast<const Words*>(c.run.rules)[c.slot * gridDim.y + c.trial]) {}

  LAMINA_INLINE StepRule get() const {
    Words held = words;
#pragma unroll
    for (unsigned& word : held.items) asm("" : "+r"(word));
    return __builtin_bit_cast(StepRule, held);
  }
};

/// Updates the weights. `Norm`, if there is one, holds the gradient's squared norm.
template <class Norm> struct Apply {
  template <class Tensor> using Fetched = WeightStates<job::state_outgrows_cache, Tensor::split>;
  static constexpr bool updates = true;

  const Context& c;
  StepRule rule = FetchedRule(c).get();

  template <class Tensor> LAMINA_INLINE auto fetch(Index index) const {
    Fetched<Tensor> four;
    four.fetch(StateArrays::of(c) + (Tensor::offset + index));
    return four;
  }

  template <class Tensor> LAMINA_INLINE void use(Index index, Fetched<Tensor>& four, Array<Real, 4> gradient) {
    for (int i = 0; i < 4 && !Tensor::orthogonalized; ++i) gradient[i] = clipped(gradient[i]);
    four.template update<Tensor>(StateArrays::of(c) + (Tensor::offset + index), rule, gradient.items);
    Tensor::publish(c, index, four.weights.items);
  }

  template <class Tensor> LAMINA_INLINE WeightState fetch_one(Index index) const {
    const StateArrays state = StateArrays::of(c) + (Tensor::offset + index);
    WeightState one{*state.weights};
#pragma unroll
    for (int k = 0; k < weight_states; ++k) one.values[k] = *state.values(k);
    return one;
  }

  template <class Tensor> LAMINA_INLINE void use_one(Index index, WeightState one, Real gradient) {
    const StateArrays state = StateArrays::of(c) + (Tensor::offset + index);
    update_weight<Tensor>(
        rule, clipped(gradient), one.weight, [&](int k) -> Real& { return one.values[k]; },
        detail::IndicesTo<optimizer_states>{});
    *state.weights = one.weight;
#pragma unroll
    for (int k = 0; k < weight_states; ++k) *state.values(k) = one.values[k];
  }

  LAMINA_INLINE Real clipped(Real gradient) const {
    if constexpr (exists<Norm>) return gradient * clip_factor(rule.clip_norm, *Norm::row(c, 0));
    return gradient;
  }

  LAMINA_INLINE void finish() {}
};

/// Replaces the stored gradient of an orthogonalized tensor by its direction.
template <class Norm> struct Direct : Apply<Norm> {
  static constexpr bool updates = false;

  LAMINA_INLINE explicit Direct(const Context& context) : Apply<Norm>{context} {}

  template <class Tensor, class Four> LAMINA_INLINE void use(Index index, Four& four, Array<Real, 4> gradient) {
    const Context& c = this->c;
    for (int i = 0; i < 4; ++i) gradient[i] = this->clipped(gradient[i]);
    four.direct(StateArrays::of(c) + (Tensor::offset + index), this->rule.groups[Tensor::group], gradient.items,
                detail::IndicesTo<optimizer_states>{});
    store<4>(c.of_trial<Real>(c.run.tensors.gradients) + Tensor::offset + index, gradient.items);
  }
};

/// Stores the gradient, and leaves each block's part of its squared norm in `Squares`.
template <class Squares> struct Keep {
  template <class> using Fetched = None;
  static constexpr bool updates = false;

  const Context& c;
  Real squares = 0;

  template <class Tensor> LAMINA_INLINE None fetch(Index) const { return {}; }

  template <class Tensor> LAMINA_INLINE void use(Index index, None&, const Array<Real, 4>& gradient) {
    store<4>(c.of_trial<Real>(c.run.tensors.gradients) + Tensor::offset + index, gradient.items);
    for (int i = 0; i < 4; ++i) squares += gradient[i] * gradient[i];
  }

  template <class Tensor> LAMINA_INLINE WeightState fetch_one(Index) const { return {}; }

  template <class Tensor> LAMINA_INLINE void use_one(Index index, WeightState, Real gradient) {
    c.of_trial<Real>(c.run.tensors.gradients)[Tensor::offset + index] = gradient;
    squares += gradient * gradient;
  }

  LAMINA_INLINE void finish() {
    const Real sum = block_sum(squares);
    if (threadIdx.x == 0) Squares::row(c, 0)[blockIdx.x] = sum;
  }
};

/// A gradient that is complete in memory.
template <class Tensor> struct StoredGradient {
  static constexpr int blocks = ceil_div(Tensor::size, 4 * task_threads);

  template <class Use> LAMINA_INLINE static void run(const Context& c, Use& use, int block) {
    const Index index = (Index{block} * task_threads + threadIdx.x) * 4;
    await_previous_kernel();
    if (index >= Tensor::size) return;
    auto fetched = use.template fetch<Tensor>(index);
    Array<Real, 4> gradient;
    load<4>(c.of_trial<Real>(c.run.tensors.gradients) + Tensor::offset + index, gradient.items);
    use.template use<Tensor>(index, fetched, gradient);
    if constexpr (Tensor::transposed && Use::updates) Tensor::publish_transposed(c, index, fetched.weights.items);
  }
};

/// A gradient that is the sum of `Count` rows of `Partials`.
template <class Tensor, class Partials, int Count> struct SummedGradient {
  /// Threads share a sum, unless the sums are short and many.
  static constexpr int across = Count <= 32 && Tensor::size > 4096 ? task_threads : 8;
  static constexpr int down = task_threads / across;
  static constexpr int blocks = ceil_div(Tensor::size, 4 * across);

  template <class Use> LAMINA_INLINE static void run(const Context& c, Use& use, int block) {
    const Index index = (Index{block} * across + threadIdx.x % across) * 4;
    const bool owns = threadIdx.x < across && index < Tensor::size;
    typename Use::template Fetched<Tensor> fetched;
    if (owns) fetched = use.template fetch<Tensor>(index);
    await_previous_kernel();
    Array<Real, 4> sum{};
    Array<Real, 4> part;
    const auto add = [&](const Real* source) {
      load<4>(source, part.items);
      for (int i = 0; i < 4; ++i) sum[i] += part[i];
    };
#pragma unroll 8
    for (int row = threadIdx.x / across; row < Count && index < Tensor::size; row += down)
      add(Partials::row(c, row) + index);
    Real* sums = reinterpret_cast<Real*>(shared_memory) + threadIdx.x * 4;
    store<4>(sums, sum.items);
    __syncthreads();
    if (!owns) return;
#pragma unroll
    for (int row = 1; row < smaller(down, Count); ++row) add(sums + row * across * 4);
    use.template use<Tensor>(index, fetched, sum);
  }
};

template <class Place, int Count> LAMINA_INLINE Real sum_of(const Context& c) {
  Real sum = 0;
#pragma unroll 8
  for (int i = threadIdx.x; i < Count; i += task_threads) sum += Place::row(c, 0)[i];
  return block_sum(sum);
}

/// The gradient of one value that all columns share: the sum of `Count` values.
template <class Tensor, class Partials, int Count> struct ScalarGradient {
  static constexpr int blocks = 1;

  template <class Use> LAMINA_INLINE static void run(const Context& c, Use& use, int) {
    await_previous_kernel();
    const Real sum = sum_of<Partials, Count>(c);
    if (threadIdx.x != 0) return;
    auto fetched = use.template fetch<Tensor>(0);
    use.template use<Tensor>(0, fetched, {sum, 0, 0, 0});
  }
};

/// Adds up `Count` values into `Total`, or into the step's recorded loss.
template <class Partials, int Count, class Total = None> struct AddUp {
  static constexpr int blocks = 1;

  template <class Use> LAMINA_INLINE static void run(const Context& c, Use&, int) {
    await_previous_kernel();
    const Real sum = sum_of<Partials, Count>(c);
    if (threadIdx.x != 0) return;
    if constexpr (exists<Total>) {
      *Total::row(c, 0) = sum;
    } else {
      static_cast<Real*>(c.run.losses)[c.slot * gridDim.y + c.trial] = sum;
    }
  }
};

template <class Use, class... Tasks> LAMINA_INLINE void task_kernel(const Run& run) {
  const Context c(run);
  Use use{c};
  run_own_task<Tasks...>([&]<class Task>(Task*, int block) { Task::run(c, use, block); });
  use.finish();
}

}  // namespace lamina
