#pragma once

#include <cstdint>

// Products that are too small for a BLAS call, on matrices whose rows are lines of a few dozen values.

namespace lamina {

/// The length of a line is a multiple of this.
inline constexpr int line_multiple = 16;

/// Element (i, k) of `results` by `terms` values is at `i * result_stride + k * term_stride`.
template <class S> struct Mixture {
  const S* values;
  int results;
  int terms;
  int result_stride;
  int term_stride;
};

/// Line i of `result` becomes bias[i] plus the sum of mixture(i, k) times line k. `bias` may be null.
template <class S> void mix_lines(const Mixture<S>& mixture, const S* bias, const S* lines, int length, S* result);

/// Adds the dot product of line i of `left` and line k of `right` to sums[i * right_count + k].
template <class S>
void add_line_products(const S* left, int left_count, const S* right, int right_count, int length, S* sums);

/// Adds the sum of line i to sums[i].
template <class S> void add_line_sums(const S* lines, int count, int length, S* sums);

/// `to[column * to_stride + row] = from[row * from_stride + column]`.
template <class S>
void transpose(const S* from, std::int64_t from_stride, int rows, int columns, S* to, std::int64_t to_stride);

}  // namespace lamina
