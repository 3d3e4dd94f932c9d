#pragma once

// A stage of embeddings is one kernel, made of a task for each layer and one for the columns that are only copied. At
// the start of a model it reads the samples themselves, and so takes the place of the gather.
//
// A task's `E` is generated, and describes one layer's share of the stage: its formula, its tensors, the stage's
// buffers, and the columns that it reads and writes.

#include <lamina/detail/dual.h>
#include <lamina/embedding.h>

#include "cuda/kernels/mma.cuh"
#include "cuda/kernels/update.cuh"

namespace lamina {

/// Lists of numbers that a thread may index.
template <int... Values> struct Listed {
  LAMINA_INLINE static int at(int i) {
    static constexpr int values[] = {Values...};
    return values[i];
  }
};
template <int First> struct Counting {
  LAMINA_INLINE static int at(int i) { return First + i; }
};

/// An operand with a value for each column and term, which begins `Shift` values into the tensor's rows.
template <class Own, int Shift, bool Trains> struct TermValue {
  using Tensor = Own;
  static constexpr bool trains = Trains;
  LAMINA_INLINE static Real get(const Context& c, int column, int term) {
    return Tensor::values(c)[column * Tensor::stride + Shift + term];
  }
};

template <Index Bits> struct TermConstant {
  static constexpr bool trains = false;
  LAMINA_INLINE static Real get(const Context&, int, int) { return Real(__longlong_as_double(Bits)); }
};

template <class Starts> struct TableRows {
  static constexpr bool trains = false;
  LAMINA_INLINE static Real get(const Context&, int column, int) { return Starts::at(column + 1) - Starts::at(column); }
};

/// The formula with the operands of one column and term.
template <class E, class Operands = typename E::Operands> struct Term;
template <class E, class... Operands> struct Term<E, List<Operands...>> {
  static constexpr int count = sizeof...(Operands);
  static constexpr bool trains = (Operands::trains || ...);
  /// Slope 0 is by x, and the others by the operands.
  using Number = detail::Dual<Real, 1 + count>;

  Array<Real, 1 + count> operands;

  LAMINA_INLINE Term(const Context& c, int column, int term)
      : operands{Operands::get(c, column, smaller(term, E::terms - 1))...} {}

  LAMINA_INLINE auto codes(const Context& c, Real x) const {
    return [&]<int... I>(detail::Indices<I...>) {
      return detail::as_codes(E::Layer::make(c)(Number(x, 0), Number(operands[I], 1 + I)...));
    }
    (detail::IndicesTo<count>{});
  }
};

/// Samples never change, so they can be read while the kernel before still runs.
template <class E> LAMINA_INLINE void await_input() {
  if constexpr (exists<typename E::Input>) await_previous_kernel();
}

template <class E> LAMINA_INLINE Real read_input(const Context& c, int row, int column) {
  if constexpr (exists<typename E::Input>) {
    return E::Input::row(c, row)[column];
  } else {
    return gather_one(c.run.samples, Context::unmark(c.marked_sample(row)), column);
  }
}

/// A task with a thread for each of `Width` places in each row.
template <class E, int Width> struct ThreadGrid {
  static constexpr int blocks = ceil_div(Index{E::Rows::most} * Width, task_threads);

  int row;
  int place;
  bool is_inside;

  LAMINA_INLINE ThreadGrid(const Context& c, int block) {
    const Index i = Index{block} * task_threads + threadIdx.x;
    row = static_cast<int>(i / Width);
    place = static_cast<int>(i % Width);
    is_inside = row < E::Rows::count(c);
    if (!is_inside) row = 0;
  }
};

/// Whether each column's outputs lie in aligned runs of `Length`.
template <class E, int Length>
inline constexpr bool has_whole_runs = E::width % Length == 0 && E::first_output % Length == 0;

template <class E> struct CopyColumns {
  using Grid = ThreadGrid<E, E::count>;
  static constexpr int blocks = Grid::blocks;

  LAMINA_INLINE static void run(const Context& c, int block) {
    const Grid own(c, block);
    await_input<E>();
    const Real x = read_input<E>(c, own.row, E::Columns::at(own.place));
    await_previous_kernel();
    if (own.is_inside) narrow(E::Output::row(c, own.row) + E::first_output + own.place, x);
  }
};

/// A thread copies up to eight values of one category's vector. `Saved` keeps the table's row for the gradient.
template <class E> struct LookUp {
  static constexpr int length = 8;
  static constexpr int runs = ceil_div(E::width, length);
  using Grid = ThreadGrid<E, E::count * runs>;
  static constexpr int blocks = Grid::blocks;

  LAMINA_INLINE static void run(const Context& c, int block) {
    const Grid own(c, block);
    const int column = own.place / runs;
    const int first = own.place % runs * length;
    const int start = E::Starts::at(column);
    const int rows = E::Starts::at(column + 1) - start;
    await_input<E>();
    const Real chosen = Term<E>(c, column, 0).codes(c, read_input<E>(c, own.row, E::Columns::at(column)))[0].value;
    const int row = chosen >= Real(rows) ? rows - 1 : chosen > 0 ? static_cast<int>(chosen) : 0;
    await_previous_kernel();
    if (!own.is_inside) return;
    if constexpr (exists<typename E::Saved>) {
      if (first == 0) E::Saved::row(c, column)[own.row] = Real(row);
    }
    Array<Real, length> values;
    load_some<length, E::width % length == 0>(E::Weight::values(c) + (start + row) * E::width + first, E::width - first,
                                              values.items);
    store_some<length, has_whole_runs<E, length>>(
        E::Output::row(c, own.row) + E::first_output + column * E::width + first, E::width - first, values.items);
  }
};

/// The weight from one code of one term to one of a column's outputs, or 0 outside the tensor.
template <class E> LAMINA_INLINE Index weight_index(int column, int output, int code, int term) {
  return ((Index{column} * E::width + output) * E::codes + code) * E::terms + term;
}
template <class E> LAMINA_INLINE Real weight_or_zero(const Context& c, int column, int output, int code, int term) {
  return output < E::width && term < E::terms ? E::Weight::values(c)[weight_index<E>(column, output, code, term)] : 0;
}

/// A warp embeds one numeric column of `Tiles` times 16 rows. Each thread computes just the codes that it holds of the
/// left operand of the column's linear layer, so the codes never reach memory. `Saved` keeps x for the gradient.
template <class E, int Tiles> struct Encode {
  static constexpr int warps = task_threads / 32;
  static constexpr int blocks = ceil_div(Index{E::count} * ceil_div(E::Rows::most, 16 * Tiles), warps);
  /// The outputs at hand, in eights.
  static constexpr int eights = smaller(ceil_div(E::width, 8), 4);
  using Sums = Array<Array<Array<Real, 4>, eights>, Tiles>;
  using Numbers = Array<Array<Real, 2>, Tiles>;

  LAMINA_INLINE static void run(const Context& c, int block) {
    const Index unit = Index{block} * warps + threadIdx.x / 32;
    const int column = static_cast<int>(unit % E::count);
    const int first_row = static_cast<int>(unit / E::count) * 16 * Tiles;
    const int rows = E::Rows::count(c);
    const auto for_each_row = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < 2 * Tiles; ++i) visit(i / 2, i % 2, first_row + 8 * i + fragment_row(0));
    };
    const int input = E::Columns::at(column);
    await_input<E>();
    Numbers x;
    for_each_row([&](int tile, int half, int row) { x[tile][half] = read_input<E>(c, smaller(row, rows - 1), input); });
    await_previous_kernel();
    if (first_row >= rows) return;
    if constexpr (exists<typename E::Saved>) {
      for_each_row([&](int tile, int half, int row) {
        if (row < rows && threadIdx.x % 4 == 0) E::Saved::row(c, column)[row] = x[tile][half];
      });
    }
    for (int first = 0; first < E::width; first += 8 * eights) {
      Sums sums = biases(c, column, first);
      // Exact sines and sums without tensor cores are long, and copies of them would take seconds to compile.
#pragma unroll(job::bf16_products ? 2 : 1)
      for (int term = 0; term < E::terms; term += 16) add_terms(c, column, first, term, x, sums);
      for_each_row([&](int tile, int half, int row) {
#pragma unroll
        for (int n = 0; n < eights; ++n) {
          const int output = first + 8 * n + fragment_column(0);
          if (row < rows && output < E::width) finish(c, row, column, output, &sums[tile][n][2 * half]);
        }
      });
    }
  }

 private:
  LAMINA_INLINE static Sums biases(const Context& c, int column, int first) {
    Sums sums;
#pragma unroll
    for (int i = 0; i < 2 * eights; ++i) {
      const int output = smaller(first + i / 2 * 8 + fragment_column(i % 2), E::width - 1);
      const Real bias = E::Bias::values(c)[column * E::width + output];
#pragma unroll
      for (int k = 0; k < 2 * Tiles; ++k) sums[k / 2][i / 2][k % 2 * 2 + i % 2] = bias;
    }
    return sums;
  }

  LAMINA_INLINE static void add_terms(const Context& c, int column, int first_output, int first_term, const Numbers& x,
                                      Sums& sums) {
    const auto own = [&](int k) { return first_term + fragment_column(k / 2 * 4 + k % 2); };
    const Array<Term<E>, 4> terms{{{c, column, own(0)}, {c, column, own(1)}, {c, column, own(2)}, {c, column, own(3)}}};
    Array<Array<Array<Real, 4>, eights>, E::codes> weights;
#pragma unroll
    for (int i = 0; i < 4 * eights * E::codes; ++i) {
      const int code = i / 4 / eights;
      const int n = i / 4 % eights;
      weights[code][n][i % 4] = weight_or_zero<E>(c, column, first_output + 8 * n + fragment_row(0), code, own(i % 4));
    }
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
      Array<Array<Real, 8>, E::codes> left;
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const auto codes = terms[i / 4 * 2 + i % 2].codes(c, x[tile][i / 2 % 2]);
#pragma unroll
        for (int code = 0; code < E::codes; ++code) left[code][i] = codes[code].value;
      }
#pragma unroll
      for (int i = 0; i < eights * E::codes; ++i)
        multiply_reals(sums[tile][i % eights].items, left[i / eights].items, weights[i / eights][i % eights].items);
    }
  }

  /// Activates two neighbouring outputs, and stores them with their slopes.
  LAMINA_INLINE static void finish(const Context& c, int row, int column, int output, const Real* sums) {
    Array<Real, 2> values, slopes;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const auto y = detail::activation(E::Layer::make(c), detail::Dual<Real, 1>(sums[i], 0));
      values[i] = y.value;
      slopes[i] = y.slopes[0];
    }
    const int place = E::first_output + column * E::width + output;
    store_some<2, has_whole_runs<E, 2>>(E::Output::row(c, row) + place, E::width - output, values.items);
    if constexpr (exists<typename E::Slope>)
      store_some<2, has_whole_runs<E, 2>>(E::Slope::row(c, row) + place, E::width - output, slopes.items);
  }
};

/// A thread takes one projection of one row. Tensor cores would round the inputs, and so scramble the phases of waves.
template <class E> struct Project {
  using Grid = ThreadGrid<E, E::terms>;
  static constexpr int blocks = Grid::blocks;

  LAMINA_INLINE static void run(const Context& c, int block) {
    const Grid own(c, block);
    // The projections do not train, so only the input may have to wait.
    await_input<E>();
    const Real* direction = E::Weight::values(c) + own.place * E::Weight::stride;
    Real sum = 0;
#pragma unroll 4
    for (int i = 0; i < E::Weight::stride; ++i) sum += direction[i] * read_input<E>(c, own.row, i);
    const auto codes = Term<E>(c, 0, 0).codes(c, sum);
    await_previous_kernel();
    if (!own.is_inside) return;
#pragma unroll
    for (int code = 0; code < E::codes; ++code) {
      narrow(E::Output::row(c, own.row) + code * E::terms + own.place, codes[code].value);
      if constexpr (exists<typename E::Slope>)
        narrow(E::Slope::row(c, own.row) + code * E::terms + own.place, codes[code].slopes[0]);
    }
  }
};

template <class... Tasks> LAMINA_INLINE void embedding_kernel(const Run& run) {
  const Context c(run);
  run_own_task<Tasks...>([&]<class Task>(Task*, int block) { Task::run(c, block); });
}

}  // namespace lamina
