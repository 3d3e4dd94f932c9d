#pragma once

// A task of the optimizer kernel that computes an affine layer's gradient itself, a square at a time, so that the
// gradient goes from the product straight into the update and is never stored.

#include "cuda/kernels/mma.cuh"
#include "cuda/kernels/update.cuh"

namespace lamina {

/// `X` and `Dy` are the layer's input and its output's gradient. `Bias` may be None. `Side` is 32 or 64.
/// `Batch` is a TaskRows. An `Early` task needs nothing of the kernel before, and runs beside it.
template <class Weight, class Bias, class X, class Dy, int Side, class Batch, bool Early> struct ProductGradient {
  /// A stand-in that gives the type of a fetched bias, even where `Bias` is None.
  using Vector = Tensor<0, 1, 4, false, false, false, false>;
  static constexpr int across = ceil_div(Weight::stride, Side);
  static constexpr int blocks = Weight::members * across * ceil_div(Weight::rows, Side);

  template <class Use> LAMINA_INLINE static void run(Context c, Use& use, int block) {
    block = c.take_member<Weight::members>(block);
    const int output = block / across * Side;
    const int input = block % across * Side;
    const auto row_of = [](int i) { return (i * task_threads + threadIdx.x) / (Side / 4); };
    const int column = threadIdx.x % (Side / 4) * 4;
    const auto index_of = [&](int i) {
      return (c.member * Weight::rows + output + row_of(i)) * Weight::stride + input + column;
    };
    const Index bias_index = c.member * Weight::rows + output + column;
    const auto inside = [&](int i) { return output + row_of(i) < Weight::rows && input + column < Weight::stride; };
    const bool owns_bias = input == 0 && threadIdx.x < Side / 4 && output + column < Weight::rows;

    // The weights and moments take longest to arrive, so ask for them first.
    Array<typename Use::template Fetched<Weight>, fours> fetched;
    typename Use::template Fetched<Vector> fetched_bias;
#pragma unroll
    for (int i = 0; i < fours; ++i) {
      if (inside(i)) fetched[i] = use.template fetch<Weight>(index_of(i));
    }
    if constexpr (exists<Bias> && fours == 1) {
      if (owns_bias) fetched_bias = use.template fetch<Bias>(bias_index);
    }

    if constexpr (!Early) await_previous_kernel();

    if constexpr (on_tensor_cores) {
      multiply_on_tensor_cores(c, output, input);
    } else {
      multiply_in_registers(c, output, input);
    }
    __syncthreads();

#pragma unroll
    for (int i = 0; i < fours; ++i) {
      if (!inside(i)) continue;
      Array<Real, 4> gradient{};
#pragma unroll
      for (int split = 0; split < splits; ++split) {
        Array<Real, 4> part;
        load<4>(result(split, row_of(i)) + column, part.items);
        for (int k = 0; k < 4; ++k) gradient[k] += part[k];
      }
      use.template use<Weight>(index_of(i), fetched[i], gradient);
      if constexpr (Weight::transposed && Use::updates) stage_transposed(row_of(i), column, fetched[i].weights.items);
    }
    if constexpr (Weight::transposed && Use::updates) publish_transposed(c, output, input);
    if constexpr (exists<Bias>) {
      if (!owns_bias) return;
      if constexpr (fours > 1) fetched_bias = use.template fetch<Bias>(bias_index);
      Array<Real, 4> gradient{};
#pragma unroll
      for (int i = 0; i < 4 * splits; ++i) gradient[i % 4] += result(i / 4, column + i % 4)[Side];
      use.template use<Bias>(bias_index, fetched_bias, gradient);
    }
  }

 private:
  static constexpr bool on_tensor_cores = is_same<typename X::Element, Bf16>;
  static constexpr int fours = Side * Side / 4 / task_threads;
  /// The block's threads share the batch's rows in this many parts, each with a whole square of sums.
  static constexpr int splits = on_tensor_cores ? 64 / Side : task_threads / (Side / 4 * Side / 4);
  static constexpr int stride = Side + 8;
  static constexpr int stage_rows = 8192 / Side;

  /// A row of one part's sums, in shared memory. The bias's sum follows it.
  LAMINA_INLINE static Real* result(int split, int row) {
    return reinterpret_cast<Real*>(shared_memory) + (split * Side + row) * stride;
  }

  LAMINA_INLINE static int rows(const Context& c) { return Batch::count(c); }

  /// The square's new weights in bf16 lie after the sums, with a row for each input. Rows start in different banks.
  LAMINA_INLINE static Bf16* transposed(int input) {
    return reinterpret_cast<Bf16*>(result(splits, 0)) + input * (Side + 2);
  }

  LAMINA_INLINE static void stage_transposed(int row, int column, const Real* weights) {
#pragma unroll
    for (int i = 0; i < 4; ++i) narrow(transposed(column + i) + row, weights[i]);
  }

  /// Written straight from the threads' registers, each two bytes would take a transaction of their own.
  LAMINA_INLINE static void publish_transposed(const Context& c, int output, int input) {
    __syncthreads();
#pragma unroll
    for (int i = threadIdx.x * 2; i < Side * Side; i += 2 * task_threads) {
      if (input + i / Side >= Weight::stride || output + i % Side >= Weight::rows) continue;
      *reinterpret_cast<unsigned*>(Weight::transposed_at(c, output + i % Side, input + i / Side)) =
          *reinterpret_cast<const unsigned*>(transposed(i / Side) + i % Side);
    }
  }

  LAMINA_INLINE static void multiply_on_tensor_cores(const Context& c, int output, int input) {
    constexpr int stages = ceil_div(Batch::most, stage_rows);
    const auto dy = [](int index) {
      return reinterpret_cast<Bf16*>(shared_memory) + index % 2 * 2 * stage_rows * Side;
    };
    const auto x = [&](int index) { return dy(index) + stage_rows * Side; };
    const auto start = [&](int index) {
      if (index < stages) {
        constexpr int height = smaller(stage_rows, padded(Batch::most));
        stage_window<Dy, height, Side, task_threads>(c, dy(index), index * stage_rows, output, rows(c));
        stage_window<X, height, Side, task_threads>(c, x(index), index * stage_rows, input, rows(c));
      }
      end_copy_group();
    };
    const int warp = threadIdx.x / 32;
    const int split = warp % splits;
    constexpr int down = Side / 32;
    const int row = warp / splits / (Side / 16) * 16 * down;
    const int column = warp / splits % (Side / 16) * 16;
    const bool sums_bias = exists<Bias> && input == 0 && column == 0;
    WarpTile<down, 1, true> tile;
    Array<Array<float, 4>, down> bias{};
    start(0);
    for (int index = 0; index < stages; ++index) {
      start(index + 1);
      await_copies<1>();
      __syncthreads();
#pragma unroll 4
      for (int pass = 0; pass < stage_rows; pass += 16 * splits) {
        const int term = pass + 16 * split;
        if (term < padded(Batch::most))
          tile.add_rows(dy(index), Side, row, x(index), Side, column, term, bias, sums_bias);
      }
      __syncthreads();
    }
    tile.store_to(reinterpret_cast<float*>(result(split, row)) + column, stride);
    if (!sums_bias || threadIdx.x % 4 != 0) return;
#pragma unroll
    for (int i = 0; i < 2 * down; ++i)
      result(split, row + i / 2 * 16 + fragment_row(i % 2 * 2))[Side] = bias[i / 2][i % 2 * 2];
  }

  LAMINA_INLINE static void multiply_in_registers(const Context& c, int output, int input) {
    const int split = threadIdx.x / (task_threads / splits);
    const int row = threadIdx.x / (Side / 4) % (Side / 4) * 4;
    const int column = threadIdx.x % (Side / 4) * 4;
    if (output + row >= Weight::rows || input + column >= Weight::stride) return;
    Array<Array<Real, 4>, 4> sums{};
    Array<Real, 4> bias{};
#pragma unroll 8
    for (int term = split; term < rows(c); term += splits) {
      Array<Real, 4> dy, x;
      load<4>(Dy::row(c, term) + output + row, dy.items);
      load<4>(X::row(c, term) + input + column, x.items);
#pragma unroll
      for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += dy[i / 4] * x[i % 4];
#pragma unroll
      for (int i = 0; i < 4; ++i) bias[i] += dy[i];
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      store<4>(result(split, row + i) + column, sums[i].items);
      if (column == 0) result(split, row + i)[Side] = bias[i];
    }
  }
};

}  // namespace lamina
