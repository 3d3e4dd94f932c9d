#pragma once

// A row spread over the registers of a group of neighbouring threads. This is the T of row formulas on the GPU.

#include <lamina/math.h>

#include "cuda/kernels/context.cuh"

namespace lamina {

/// Each of `Group` threads holds `Chunks` runs of `Chunk` neighbouring columns. Where that does not cover the row,
/// the grid's z does, and the formulas must be pointwise.
template <int Width, int Group, int Chunk, int Chunks> struct Lanes : NumberBase<Lanes<Width, Group, Chunk, Chunks>> {
  static constexpr int width = Width;
  static constexpr int group = Group;
  static constexpr int chunk = Chunk;
  static constexpr int count = Chunk * Chunks;
  static constexpr int span = Group * count;
  // Beyond this the values would not fit the registers anyway, and unrolling would only slow the compiler.
  static constexpr int unroll = count <= 64 ? count : 1;

  Array<Real, count> values;

  LAMINA_INLINE explicit Lanes(double number = 0) {
#pragma unroll unroll
    for (int i = 0; i < count; ++i) values[i] = Real(number);
  }

  LAMINA_INLINE static int column(int i, int lane = threadIdx.x % Group) {
    return (span < Width ? blockIdx.z * span : 0) + (i / Chunk * Group + lane) * Chunk + i % Chunk;
  }

  /// Whether value i lies before `limit`. Mostly known when compiling.
  LAMINA_INLINE static bool within(int i, int limit) {
    return limit % span == 0 || (span >= Width && (i / Chunk + 1) * Group * Chunk <= limit) || column(i) < limit;
  }

  template <class Op, class... A> LAMINA_INLINE static Lanes apply(Op, const A&... arguments) {
    Lanes result;
#pragma unroll unroll
    for (int i = 0; i < count; ++i) result.values[i] = Op::value(element(arguments, i)...);
    return result;
  }

  /// The sum of this thread's own values.
  LAMINA_INLINE Real own_sum() const { return fold(Real(0), Add{}); }

  LAMINA_INLINE Lanes row_sum() const { return spread(across_group(own_sum(), Add{})); }
  LAMINA_INLINE Lanes row_mean() const { return row_sum() * (1.0 / Width); }
  LAMINA_INLINE Lanes row_max() const {
    return spread(across_group(fold(Real(-__int_as_float(0x7F800000)), Larger{}), Larger{}));
  }

 private:
  struct Add {
    LAMINA_INLINE Real operator()(Real a, Real b) const { return a + b; }
  };
  struct Larger {
    LAMINA_INLINE Real operator()(Real a, Real b) const { return ::fmax(a, b); }
  };

  template <class A> LAMINA_INLINE static Real element(const A& argument, int i) {
    if constexpr (Number<A>) {
      return argument.values[i];
    } else {
      return Real(argument);
    }
  }

  LAMINA_INLINE static Lanes spread(Real value) {
    Lanes result;
#pragma unroll unroll
    for (int i = 0; i < count; ++i) result.values[i] = value;
    return result;
  }

  template <class Combine> LAMINA_INLINE Real fold(Real total, Combine combine) const {
#pragma unroll unroll
    for (int i = 0; i < count; ++i) total = within(i, Width) ? combine(total, values[i]) : total;
    return total;
  }

  template <class Combine> LAMINA_INLINE static Real across_group(Real value, Combine combine) {
#pragma unroll
    for (int distance = smaller(Group, 32) / 2; distance > 0; distance /= 2)
      value = combine(value, __shfl_xor_sync(~0U, value, distance));
    if constexpr (Group > 32) {
      __shared__ Real of_warp[32];
      __syncthreads();
      if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
      __syncthreads();
      const int first = threadIdx.x / Group * (Group / 32);
      value = of_warp[first];
#pragma unroll
      for (int warp = 1; warp < Group / 32; ++warp) value = combine(value, of_warp[first + warp]);
    }
    return value;
  }
};

/// Where a chain runs on whole rows: it loads and stores Lanes, and gathers `Sums` parameter gradients over the rows
/// that the thread visits. A thread past the last row repeats that row with `active` false, to keep its group whole.
template <class Row, int Sums> struct RowSite {
  using Values = Row;
  static constexpr int chunk = Row::chunk;
  static constexpr int unroll = Row::unroll;

  Context& c;
  int row = 0;
  bool active = true;
  Array<Row, Sums + 1> sums;

  LAMINA_INLINE explicit RowSite(Context& context) : c(context) {}

  template <class Place> LAMINA_INLINE Row get() const {
    if constexpr (is_part<Place>) {
      Row result;
      visit_part<Place>([&](auto* run, int i) { load<chunk>(run, &result.values[i]); },
                        [&](auto* value, int i) { result.values[i] = widen(*value); });
      return result;
    } else {
      return read(Place::row(c, row));
    }
  }

  /// From a row that is aligned and padded.
  template <class Source> LAMINA_INLINE Row read(Source source) const {
    Row result;
#pragma unroll unroll
    for (int i = 0; i < Row::count; i += chunk) {
      if (Row::within(i, padded(Row::width))) load<chunk>(source + Row::column(i), &result.values[i]);
    }
    return result;
  }

  /// `element(column)` for each column of the row, for sources that are neither aligned nor padded.
  template <class Element> LAMINA_INLINE Row collect(Element element) const {
    Row result;
#pragma unroll unroll
    for (int i = 0; i < Row::count; ++i) {
      if (Row::within(i, Row::width)) result.values[i] = element(Row::column(i));
    }
    return result;
  }

  /// The last part also clears the padding of the whole.
  template <class Place>
  requires is_part<Place> LAMINA_INLINE void put(Row values) const {
    if (!active) return;
    visit_part<Place>([&](auto* run, int i) { store<chunk>(run, &values.values[i]); },
                      [&](auto* value, int i) { narrow(value, values.values[i]); });
    if constexpr (Place::part == Place::parts - 1) {
      constexpr int whole = Place::parts * Row::width;
      for (int column = whole + threadIdx.x % Row::group; column < padded(whole); column += Row::group)
        narrow(Place::Whole::row(c, row) + column, 0);
    }
  }

  template <class Place> LAMINA_INLINE void put(Row values) const {
    if (!active) return;
    const auto target = Place::row(c, row);
#pragma unroll unroll
    for (int i = 0; i < Row::count; ++i) values.values[i] = Row::within(i, Row::width) ? values.values[i] : 0;
#pragma unroll unroll
    for (int i = 0; i < Row::count; i += chunk) {
      if (Row::within(i, padded(Row::width))) store<chunk>(target + Row::column(i), &values.values[i]);
    }
  }

  template <int Sum> LAMINA_INLINE void add(const Row& gradient) {
#pragma unroll unroll
    for (int i = 0; i < Row::count; ++i)
      sums[Sum].values[i] += active && Row::within(i, Row::width) ? gradient.values[i] : 0;
  }

  template <bool Normal> LAMINA_INLINE Row noise(unsigned stream) const {
    const Random random{c.seed, c.step, stream};
    Row result;
#pragma unroll unroll
    for (int i = 0; i < Row::count; i += chunk) {
      // Written so that the compiler sees which columns share a run of Philox.
      const unsigned first = Row::column(i);
#pragma unroll
      for (int k = 0; k < chunk; ++k) {
        if constexpr (Normal) {
          result.values[i + k] = Random::normal_of<Real>(random.bits(c.noise_row(row), first / 4 + k / 4),
                                                         (chunk < 4 ? first % 4 : 0) + k % 4);
        } else {
          const unsigned word =
              Random::word(random.bits(c.noise_row(row), first / 8), (chunk < 8 ? first % 8 / 2 : 0) + k / 2);
          result.values[i + k] = Random::uniform_of<Real>(word, k % 2);
        }
      }
    }
    return result;
  }

  /// Adds up one sum over the block's groups, and calls `sink(column, total)` once for each padded column.
  /// `scratch` holds a chunk for each thread.
  template <int Sum, int Threads, class Sink> LAMINA_INLINE void flush(Real* scratch, Sink sink) const {
    constexpr int columns = Row::group * chunk;
#pragma unroll unroll
    for (int i = 0; i < Row::count; i += chunk) {
      sync_first<Threads>();
      store<chunk>(scratch + threadIdx.x * chunk, &sums[Sum].values[i]);
      sync_first<Threads>();
      for (int place = threadIdx.x; place < columns; place += Threads) {
        Real total = 0;
#pragma unroll 8
        for (int group = 0; group < Threads / Row::group; ++group) total += scratch[group * columns + place];
        const int column = Row::column(i, 0) + place;
        if (column < padded(Row::width)) sink(column, total);
      }
    }
  }

 private:
  /// Calls `whole(address, i)` for each run of a part's values from i on, where such runs are aligned. Otherwise it
  /// calls `single(address, i)` for each value.
  template <class Place, class Whole, class Single> LAMINA_INLINE void visit_part(Whole whole, Single single) const {
    constexpr bool is_aligned = Row::width % chunk == 0;
#pragma unroll unroll
    for (int i = 0; i < Row::count; i += is_aligned ? chunk : 1) {
      if (Row::column(i) >= Row::width) continue;
      auto* const address = Place::Whole::row(c, row) + (Place::part * Row::width + Row::column(i));
      is_aligned ? whole(address, i) : single(address, i);
    }
  }
};

}  // namespace lamina
