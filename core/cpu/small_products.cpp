#include "cpu/small_products.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "cpu/simd.h"

namespace lamina {
namespace {

constexpr int lanes = 8;
static_assert(line_multiple == 2 * lanes);

template <class S> struct Vector {
  using Lanes [[gnu::vector_size(lanes * sizeof(S))]] = S;
  Lanes values{};

  void load(const S* source) { std::memcpy(&values, source, sizeof values); }
  void store(S* target) const { std::memcpy(target, &values, sizeof values); }
  S sum() const {
    return ((values[0] + values[4]) + (values[2] + values[6])) + ((values[1] + values[5]) + (values[3] + values[7]));
  }
};

/// Four results by two vectors of each line stay in registers.
template <class S>
LAMINA_VECTORISED void mix(const Mixture<S>& mixture, const S* bias, const S* lines, int length, S* result) {
  constexpr int block = 4;
  for (int first = 0; first < mixture.results; first += block) {
    // Past the end, a block repeats the last result.
    const auto own = [&](int i) { return std::int64_t{std::min(first + i, mixture.results - 1)}; };
    for (int place = 0; place < length; place += line_multiple) {
      std::array<std::array<Vector<S>, 2>, block> sums;
      for (std::int64_t term = 0; term < mixture.terms; ++term) {
        std::array<Vector<S>, 2> line;
        for (int half = 0; half < 2; ++half) line[half].load(lines + term * length + place + half * lanes);
        for (int i = 0; i < block; ++i) {
          const S factor = mixture.values[own(i) * mixture.result_stride + term * mixture.term_stride];
          for (int half = 0; half < 2; ++half) sums[i][half].values += factor * line[half].values;
        }
      }
      for (int i = 0; i < 2 * block; ++i) {
        if (bias != nullptr) sums[i / 2][i % 2].values += bias[own(i / 2)];
        sums[i / 2][i % 2].store(result + own(i / 2) * length + place + i % 2 * lanes);
      }
    }
  }
}

/// Two lines by four stay in registers.
template <class S>
LAMINA_VECTORISED void dot(const S* left, int left_count, const S* right, int right_count, int length, S* sums) {
  constexpr int down = 2;
  constexpr int across = 4;
  const auto line = [length](const S* lines, int index, int count) {
    return lines + std::int64_t{std::min(index, count - 1)} * length;
  };
  for (int row = 0; row < left_count; row += down) {
    for (int column = 0; column < right_count; column += across) {
      std::array<std::array<Vector<S>, across>, down> partial;
      for (int place = 0; place < length; place += lanes) {
        std::array<Vector<S>, down> a;
        for (int i = 0; i < down; ++i) a[i].load(line(left, row + i, left_count) + place);
        for (int k = 0; k < across; ++k) {
          Vector<S> b;
          b.load(line(right, column + k, right_count) + place);
          for (int i = 0; i < down; ++i) partial[i][k].values += a[i].values * b.values;
        }
      }
      for (int i = 0; i < down; ++i) {
        for (int k = 0; k < across; ++k) {
          if (row + i < left_count && column + k < right_count)
            sums[std::int64_t{row + i} * right_count + column + k] += partial[i][k].sum();
        }
      }
    }
  }
}

template <class S> LAMINA_VECTORISED void add_up(const S* lines, int count, int length, S* sums) {
  for (int i = 0; i < count; ++i) {
    Vector<S> partial;
    for (int place = 0; place < length; place += lanes, lines += lanes) {
      Vector<S> next;
      next.load(lines);
      partial.values += next.values;
    }
    sums[i] += partial.sum();
  }
}

/// Squares of four by four are turned in registers.
template <class S>
LAMINA_VECTORISED void turn(const S* from, std::int64_t from_stride, int rows, int columns, S* to,
                            std::int64_t to_stride) {
  using Four [[gnu::vector_size(4 * sizeof(S))]] = S;
  const int whole_rows = rows / 4 * 4;
  const int whole_columns = columns / 4 * 4;
  for (int row = 0; row < whole_rows; row += 4) {
    for (int column = 0; column < whole_columns; column += 4) {
      Four square[4];
      for (int i = 0; i < 4; ++i) std::memcpy(&square[i], from + (row + i) * from_stride + column, sizeof(Four));
      for (int round = 0; round < 2; ++round) {
        const Four mixed[4] = {__builtin_shufflevector(square[0], square[2], 0, 4, 1, 5),
                               __builtin_shufflevector(square[0], square[2], 2, 6, 3, 7),
                               __builtin_shufflevector(square[1], square[3], 0, 4, 1, 5),
                               __builtin_shufflevector(square[1], square[3], 2, 6, 3, 7)};
        for (int i = 0; i < 4; ++i) square[i] = mixed[i];
      }
      for (int i = 0; i < 4; ++i) std::memcpy(to + (column + i) * to_stride + row, &square[i], sizeof(Four));
    }
  }
  for (int row = whole_columns < columns ? 0 : whole_rows; row < rows; ++row) {
    for (int column = row < whole_rows ? whole_columns : 0; column < columns; ++column)
      to[column * to_stride + row] = from[row * from_stride + column];
  }
}

}  // namespace

template <class S>
void transpose(const S* from, std::int64_t from_stride, int rows, int columns, S* to, std::int64_t to_stride) {
  turn(from, from_stride, rows, columns, to, to_stride);
}

template <class S> void mix_lines(const Mixture<S>& mixture, const S* bias, const S* lines, int length, S* result) {
  mix(mixture, bias, lines, length, result);
}

template <class S>
void add_line_products(const S* left, int left_count, const S* right, int right_count, int length, S* sums) {
  dot(left, left_count, right, right_count, length, sums);
}

template <class S> void add_line_sums(const S* lines, int count, int length, S* sums) {
  add_up(lines, count, length, sums);
}

template void mix_lines(const Mixture<float>&, const float*, const float*, int, float*);
template void mix_lines(const Mixture<double>&, const double*, const double*, int, double*);
template void add_line_products(const float*, int, const float*, int, int, float*);
template void add_line_products(const double*, int, const double*, int, int, double*);
template void transpose(const float*, std::int64_t, int, int, float*, std::int64_t);
template void transpose(const double*, std::int64_t, int, int, double*, std::int64_t);
template void add_line_sums(const float*, int, int, float*);
template void add_line_sums(const double*, int, int, double*);

}  // namespace lamina
