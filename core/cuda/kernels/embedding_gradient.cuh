#pragma once

// The gradients of embeddings. Those of their tensors are tasks of the optimizer kernel, so they go straight into the
// update. That of the input has a kernel of its own, which only runs where an earlier layer trains.

#include "cuda/kernels/embedding.cuh"

namespace lamina {

/// A block owns eight values of each of some rows of one column's table. It marks which rows of the batch chose each of
/// them, and a value's thread then adds up just those, in their order. `FirstBlocks` lists each column's first block.
template <class E, class FirstBlocks, int Blocks> struct TableGradient {
  static constexpr int length = 8;
  static constexpr int runs = ceil_div(E::width, length);
  static constexpr int blocks = Blocks * runs;
  static constexpr int words = task_threads / 32;
  static constexpr int slots = task_threads / length;
  /// In a table this short, four threads share each sum. In a longer one, each thread has four sums.
  static constexpr int max_short_table = 64;

  template <class Use> LAMINA_INLINE static void run(const Context& c, Use& use, int block) {
    const int first_value = block % runs * length;
    const int column = column_of(block / runs);
    const int start = E::Starts::at(column);
    const int table_rows = E::Starts::at(column + 1) - start;
    const bool is_short = table_rows <= max_short_table;
    const int span = is_short ? slots / 4 : 4 * slots;
    const int first = (block / runs - FirstBlocks::at(column)) * span;
    const int slot = threadIdx.x / length;
    const int value = first_value + threadIdx.x % length;
    const auto own_row = [&](int i) { return is_short ? slot / 4 : slot + i * slots; };
    const auto owns = [&](int i) {
      return (!is_short || (i == 0 && slot % 4 == 0)) && first + own_row(i) < table_rows && value < E::width;
    };
    const auto index_of = [&](int i) { return Index{start + first + own_row(i)} * E::width + value; };
    const int rows = E::Rows::count(c);
    const auto choice_of = [&](int row) { return row < rows ? int(E::Saved::row(c, column)[row]) - first : -1; };

    Array<WeightState, 4> fetched;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (owns(i)) fetched[i] = use.template fetch_one<typename E::Weight>(index_of(i));
    }
    // At least one kernel has run since the forward, so what that saved is complete.
    int next = choice_of(threadIdx.x);
    await_previous_kernel();

    Real* gradients = reinterpret_cast<Real*>(shared_memory);
    unsigned* marks = reinterpret_cast<unsigned*>(gradients + task_threads * length);
    Array<Real, 4> sums{};
    for (int row = threadIdx.x; row - threadIdx.x < rows; row += task_threads) {
      const int choice = next;
      const bool is_own = choice >= 0 && choice < span;
      next = choice_of(row + task_threads);
      Array<Real, length> dy;
      if (is_own) {
        load_some<length, has_whole_runs<E, length>>(
            E::OutputGradient::row(c, row) + E::first_output + column * E::width + first_value, E::width - first_value,
            dy.items);
      }
      reinterpret_cast<uint4*>(marks)[threadIdx.x] = {};
      if (__syncthreads_or(is_own) == 0) continue;
      if (is_own) {
        atomicOr(&marks[choice * words + threadIdx.x / 32], 1U << threadIdx.x % 32);
        store<length>(gradients + threadIdx.x * length, dy.items);
      }
      __syncthreads();
      const auto add = [&](Real& sum, int word, unsigned marked) {
        for (; marked != 0; marked &= marked - 1)
          sum += gradients[(32 * word + __ffs(marked) - 1) * length + threadIdx.x % length];
      };
      if (is_short) {
        for (int word = slot % 4 * 2; word < slot % 4 * 2 + 2; ++word)
          add(sums[0], word, marks[own_row(0) * words + word]);
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const auto marked = *reinterpret_cast<const Pack<unsigned, words>*>(marks + own_row(i) * words);
#pragma unroll
          for (int word = 0; word < words; ++word) add(sums[i], word, marked.items[word]);
        }
      }
      __syncthreads();
    }
    for (int distance = length; is_short && distance < 32; distance *= 2)
      sums[0] += __shfl_xor_sync(~0U, sums[0], distance);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (owns(i)) use.template use_one<typename E::Weight>(index_of(i), fetched[i], sums[i]);
    }
  }

 private:
  LAMINA_INLINE static int column_of(int block) {
    int low = 0;
    for (int high = E::count; high - low > 1;) {
      const int middle = (low + high) / 2;
      (FirstBlocks::at(middle) <= block ? low : high) = middle;
    }
    return low;
  }
};

/// A block owns 16 terms of one numeric column: their weights, their operands and, if they are the first, the bias. Its
/// warps share out the rows, and compute the codes again as the left operand of the weights' gradient. The product that
/// gives the codes' gradient leaves each value with the thread that computed that code.
template <class E> class EncodingGradient {
 public:
  static constexpr int chunks = ceil_div(E::terms, 16);
  static constexpr int blocks = E::count * chunks;

  template <class Use> LAMINA_INLINE static void run(const Context& c, Use& use, int block) {
    const int column = block / chunks;
    const int first_term = block % chunks * 16;
    EncodingGradient warp(c, column, first_term);
    const int own_term = first_term + threadIdx.x % 16;
#pragma unroll 1
    for (int first = 0; first < E::width; first += 16) {
      const int own_output = first + threadIdx.x / 16;
      const bool owns = own_output < E::width && own_term < E::terms;
      const bool owns_bias = own_output < E::width && own_term == 0;
      const auto index_of = [&](int code) { return weight_index<E>(column, own_output, code, own_term); };
      Array<WeightState, E::codes> fetched;
      WeightState fetched_bias;
#pragma unroll
      for (int code = 0; code < E::codes; ++code) {
        if (owns) fetched[code] = use.template fetch_one<typename E::Weight>(index_of(code));
      }
      if (owns_bias) fetched_bias = use.template fetch_one<typename E::Bias>(column * E::width + own_output);

      warp.sum_rows(c, first);
      __syncthreads();
#pragma unroll
      for (int code = 0; code < E::codes; ++code) {
        const int place = code * square + threadIdx.x / 16 * stride + threadIdx.x % 16;
        if (owns) use.template use_one<typename E::Weight>(index_of(code), fetched[code], total(place));
      }
      if (owns_bias) {
        use.template use_one<typename E::Bias>(column * E::width + own_output, fetched_bias,
                                               total(bias_place + threadIdx.x / 16));
      }
      if (first + 16 < E::width) __syncthreads();
    }
    // The last warp has the least else to update.
    if (threadIdx.x >= task_threads - 16 && own_term < E::terms)
      update_operands(use, typename E::Operands{}, column, own_term);
  }

 private:
  using Formula = Term<E>;
  static constexpr int eights = smaller(ceil_div(E::width, 8), 2);
  // A warp's shared memory first holds 32 rows of 16 gradients and an x. Then it holds the warp's sums.
  static constexpr int stride = 17;
  static constexpr int square = 16 * stride;
  static constexpr int bias_place = E::codes * square;
  static constexpr int operands_place = bias_place + 16;
  static constexpr int sums_size = operands_place + 16 * Formula::count;
  static constexpr int warp_size = sums_size > 32 * stride ? sums_size : 32 * stride;

  LAMINA_INLINE EncodingGradient(const Context& c, int column, int first_term)
      : column_(column),
        first_term_(first_term),
        terms_{{{c, column, first_term + fragment_row(0)}, {c, column, first_term + fragment_row(2)}}} {}

  LAMINA_INLINE static Real* memory(int warp = threadIdx.x / 32) {
    return reinterpret_cast<Real*>(shared_memory) + warp * warp_size;
  }

  LAMINA_INLINE static Real total(int place) {
    Real sum = 0;
#pragma unroll
    for (int warp = 0; warp < task_threads / 32; ++warp) sum += memory(warp)[place];
    return sum;
  }

  /// For the 16 outputs from `first` on.
  LAMINA_INLINE void sum_rows(const Context& c, int first) {
    sums_ = {};
    bias_sums_ = {};
    if constexpr (Formula::trains) {
#pragma unroll
      for (int i = 0; i < 8 * E::codes; ++i) {
        weights_[i / 8][i % 8] =
            weight_or_zero<E>(c, column_, first + fragment_column(i % 8), i / 8, first_term_ + fragment_row(i % 8));
      }
    }
    await_previous_kernel();
    const int rows = E::Rows::count(c);
#pragma unroll 1
    for (int row = threadIdx.x; row - threadIdx.x % 32 < rows; row += task_threads) {
      stage_row(c, smaller(row, rows - 1), first, row < rows);
      __syncwarp();
#pragma unroll 1
      for (int tile = 0; tile < 2; ++tile) add_tile(c, memory() + tile * square);
      __syncwarp();
    }
    leave_sums();
  }

  LAMINA_INLINE void stage_row(const Context& c, int row, int first, bool counts) const {
    Real* own = memory() + threadIdx.x % 32 * stride;
    const Real x = E::Saved::row(c, column_)[row];
    Array<Real, 8 * eights> dy{}, slope{};
#pragma unroll
    for (int i = 0; i < 8 * eights; i += 8) {
      const int place = E::first_output + column_ * E::width + first + i;
      if (!counts || first + i >= E::width) continue;
      load_some<8, has_whole_runs<E, 8>>(E::OutputGradient::row(c, row) + place, E::width - first - i, &dy[i]);
      load_some<8, has_whole_runs<E, 8>>(E::Slope::row(c, row) + place, E::width - first - i, &slope[i]);
    }
#pragma unroll
    for (int i = 0; i < 8 * eights; ++i) own[i] = dy[i] * slope[i];
    own[16] = x;
  }

  LAMINA_INLINE void add_tile(const Context& c, const Real* tile) {
    const auto inner = [](int k) { return fragment_column(k / 2 * 4 + k % 2); };
    Array<Array<Real, 8>, E::codes> code_gradients{};
    if constexpr (Formula::trains) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        Array<Real, 4> by_outputs{};
#pragma unroll
        for (int k = 0; k < 2 * eights; ++k) by_outputs[k] = tile[fragment_row(2 * half) * stride + inner(k)];
#pragma unroll
        for (int code = 0; code < E::codes; ++code)
          multiply_reals(&code_gradients[code][4 * half], weights_[code].items, by_outputs.items);
      }
    }
    Array<Array<Real, 8>, E::codes> left;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const auto codes = terms_[i / 2 % 2].codes(c, tile[fragment_column(i) * stride + 16]);
#pragma unroll
      for (int code = 0; code < E::codes; ++code) {
        left[code][i] = codes[code].value;
#pragma unroll
        for (int operand = 0; Formula::trains && operand < Formula::count; ++operand)
          operand_sums_[operand][i / 2 % 2] += code_gradients[code][i] * codes[code].slopes[1 + operand];
      }
    }
#pragma unroll
    for (int n = 0; n < eights; ++n) {
      Array<Real, 4> by_rows;
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        by_rows[k] = tile[inner(k) * stride + fragment_row(2 * n)];
        bias_sums_[n] += by_rows[k];
      }
#pragma unroll
      for (int code = 0; code < E::codes; ++code) multiply_reals(&sums_[code][4 * n], left[code].items, by_rows.items);
    }
  }

  LAMINA_INLINE void leave_sums() const {
    Real* own = memory();
#pragma unroll
    for (int i = 0; i < 8 * E::codes; ++i)
      own[i / 8 * square + fragment_column(i % 8) * stride + fragment_row(i % 8)] = sums_[i / 8][i % 8];
    const auto leave = [&](int place, const Array<Real, 2>& halves) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        Real sum = halves[half];
        for (int distance = 1; distance < 4; distance *= 2) sum += __shfl_xor_sync(~0U, sum, distance);
        if (threadIdx.x % 4 == 0) own[place + fragment_row(2 * half)] = sum;
      }
    };
    leave(bias_place, bias_sums_);
#pragma unroll
    for (int operand = 0; Formula::trains && operand < Formula::count; ++operand)
      leave(operands_place + 16 * operand, operand_sums_[operand]);
  }

  template <class Use, class... Operands>
  LAMINA_INLINE static void update_operands(Use& use, List<Operands...>, int column, int term) {
    int place = operands_place + term % 16;
    const auto update = [&]<class Operand>(Operand) {
      if constexpr (Operand::trains) {
        using Own = typename Operand::Tensor;
        const Index index = column * Own::stride + term;
        use.template use_one<Own>(index, use.template fetch_one<Own>(index), total(place));
      }
      place += 16;
    };
    (update(Operands{}), ...);
  }

  int column_;
  int first_term_;
  Array<Formula, 2> terms_;
  /// Each has a row for each term, and a column for each output.
  Array<Array<Real, 8>, E::codes> weights_, sums_;
  Array<Real, 2> bias_sums_;
  Array<Array<Real, 2>, 1 + Formula::count> operand_sums_{};
};

/// A thread gives one row the gradient of one of the task's input columns. `Of::gradient` works it out.
template <class E, int Count, class Of> struct InputGradient {
  using Grid = ThreadGrid<E, Count>;
  static constexpr int blocks = Grid::blocks;

  LAMINA_INLINE static void run(const Context& c, int block) {
    const Grid own(c, block);
    await_previous_kernel();
    if (!own.is_inside) return;
    const auto dy = [&](int place) { return widen(E::OutputGradient::row(c, own.row)[E::first_output + place]); };
    narrow(E::InputGradient::row(c, own.row) + E::Columns::at(own.place), Of::gradient(c, own.row, own.place, dy));
  }
};

template <class E> struct CopyBack : InputGradient<E, E::count, CopyBack<E>> {
  template <class Dy> LAMINA_INLINE static Real gradient(const Context&, int, int column, Dy dy) { return dy(column); }
};

template <class E> struct LookUpBack : InputGradient<E, E::count, LookUpBack<E>> {
  template <class Dy> LAMINA_INLINE static Real gradient(const Context&, int, int, Dy) { return 0; }
};

template <class E> struct EncodeBack : InputGradient<E, E::count, EncodeBack<E>> {
  template <class Dy> LAMINA_INLINE static Real gradient(const Context& c, int row, int column, Dy dy) {
    const auto* slopes = E::Slope::row(c, row) + E::first_output + column * E::width;
    Real sum = 0;
#pragma unroll 1
    for (int term = 0; term < E::terms; ++term) {
      const auto codes = Term<E>(c, column, term).codes(c, E::Saved::row(c, column)[row]);
      for (int output = 0; output < E::width; ++output) {
        const Real dz = dy(column * E::width + output) * widen(slopes[output]);
#pragma unroll
        for (int code = 0; code < E::codes; ++code)
          sum += dz * weight_or_zero<E>(c, column, output, code, term) * codes[code].slopes[0];
      }
    }
    return sum;
  }
};

template <class E> struct ProjectBack : InputGradient<E, E::Weight::stride, ProjectBack<E>> {
  template <class Dy> LAMINA_INLINE static Real gradient(const Context& c, int row, int input, Dy dy) {
    Real sum = 0;
#pragma unroll 4
    for (int i = 0; i < E::codes * E::terms; ++i)
      sum += dy(i) * widen(E::Slope::row(c, row)[i]) * E::Weight::values(c)[i % E::terms * E::Weight::stride + input];
    return sum;
  }
};

}  // namespace lamina
