#pragma once

// bf16 tensor-core products on fragments of 16 by 16, from sm_80. The terms of a product are its inner dimension, K.

#include "cuda/kernels/memory.cuh"

namespace lamina {

using Operand16 = Array<unsigned, 4>;

/// A thread's eight sums of a fragment. Value i is at fragment_row(i) and fragment_column(i).
using Sums16 = Array<float, 8>;

LAMINA_INLINE int fragment_row(int i) { return threadIdx.x % 32 / 4 + i / 2 % 2 * 8; }
LAMINA_INLINE int fragment_column(int i) { return threadIdx.x % 4 * 2 + i / 4 * 8 + i % 2; }

template <bool Transposed> LAMINA_INLINE Operand16 load_matrices(const Bf16* own_row) {
  Operand16 r;
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(shared_address(own_row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(shared_address(own_row))
                 : "memory");
  }
  return r;
}

/// A fragment's sums as the left operand of a product.
template <class S> LAMINA_INLINE Operand16 round_fragment(const S* sums) {
  return {round_pair(sums[0], sums[1]), round_pair(sums[2], sums[3]), round_pair(sums[4], sums[5]),
          round_pair(sums[6], sums[7])};
}

/// From sm_90. Lane i names row i % 16, from column i / 16 * 8.
LAMINA_INLINE void store_matrices(Bf16* own_row, const Operand16& r) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(own_row)),
               "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3])
               : "memory");
}

/// An operand's fragment for the results from `outer` on and the terms from `inner` on, out of shared memory. The
/// matrix has a row for each result, or for each term where it is `ByTerms`.
template <bool IsLeft, bool ByTerms, bool Swizzled>
LAMINA_INLINE Operand16 load_operand(const Bf16* matrix, int stride, int outer, int inner) {
  const int lane = threadIdx.x % 32;
  const int row = IsLeft != ByTerms ? lane % 16 : lane % 8 + lane / 16 * 8;
  const int column = IsLeft != ByTerms ? lane / 16 * 8 : lane / 8 % 2 * 8;
  const int first_column = (ByTerms ? outer : inner) + column;
  return load_matrices<ByTerms>(matrix + (ByTerms ? inner : outer) * stride +
                                (Swizzled ? swizzled(row, first_column, stride) : row * stride + first_column));
}

/// Eight of the fragment's columns.
LAMINA_INLINE void multiply_half(float* sums, const Operand16& a, unsigned b0, unsigned b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

LAMINA_INLINE void multiply(Sums16& sums, const Operand16& a, const Operand16& b) {
  multiply_half(&sums[0], a, b[0], b[1]);
  multiply_half(&sums[4], a, b[2], b[3]);
}

/// Adds a product of 16 by 16 by 8 at the run's precision, on tensor cores if that is bf16. `left` lies as a Sums16
/// does, and `sums` as its first half. `right` has the thread's four values of column `lane / 4`: those for the terms
/// `fragment_column` of 0, 1, 4 and 5.
LAMINA_INLINE void multiply_reals(Real* sums, const Real* left, const Real* right) {
  if constexpr (job::bf16_products) {
    multiply_half(reinterpret_cast<float*>(sums), round_fragment(left), round_pair(right[0], right[1]),
                  round_pair(right[2], right[3]));
  } else {
    const int lane = threadIdx.x % 32;
#pragma unroll 1
    for (int owner = 0; owner < 4; ++owner) {
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        const Real upper = __shfl_sync(~0U, left[k / 2 * 4 + k % 2], lane / 4 * 4 + owner);
        const Real lower = __shfl_sync(~0U, left[k / 2 * 4 + k % 2 + 2], lane / 4 * 4 + owner);
#pragma unroll
        for (int column = 0; column < 2; ++column) {
          const Real factor = __shfl_sync(~0U, right[k], (lane % 4 * 2 + column) * 4 + owner);
          sums[column] += upper * factor;
          sums[2 + column] += lower * factor;
        }
      }
    }
  }
}

inline constexpr unsigned two_ones = 0x3F803F80;

/// A warp's share of a product: Down by Across fragments, with both operands in shared memory.
template <int Down, int Across, bool Swizzled = false> struct WarpTile {
  Array<Array<Sums16, Across>, Down> sums{};

  /// Adds 16 terms, and returns the left operand.
  template <bool LeftByTerms, bool RightByTerms>
  LAMINA_INLINE Array<Operand16, Down> add(const Bf16* left, int left_stride, int row, const Bf16* right,
                                           int right_stride, int column, int term) {
    Array<Operand16, Down> a;
#pragma unroll
    for (int m = 0; m < Down; ++m)
      a[m] = load_operand<true, LeftByTerms, Swizzled>(left, left_stride, row + 16 * m, term);
#pragma unroll
    for (int n = 0; n < Across; ++n) {
      const Operand16 b = load_operand<false, RightByTerms, Swizzled>(right, right_stride, column + 16 * n, term);
#pragma unroll
      for (int m = 0; m < Down; ++m) multiply(sums[m][n], a[m], b);
    }
    return a;
  }

  /// Adds 16 rows of a batch to a weight gradient, and if `sums_bias`, to values 0 and 2 of each part of `bias`.
  LAMINA_INLINE void add_rows(const Bf16* dy, int dy_stride, int output, const Bf16* x, int x_stride, int input,
                              int row, Array<Array<float, 4>, Down>& bias, bool sums_bias) {
    const auto left = add<true, true>(dy, dy_stride, output, x, x_stride, input, row);
    if (!sums_bias) return;
#pragma unroll
    for (int m = 0; m < Down; ++m) multiply_half(&bias[m][0], left[m], two_ones, two_ones);
  }

  LAMINA_INLINE void store_to(float* matrix, int stride) const {
#pragma unroll
    for (int m = 0; m < Down; ++m) {
#pragma unroll
      for (int n = 0; n < Across; ++n) {
#pragma unroll
        for (int i = 0; i < 8; i += 2) {
          *reinterpret_cast<float2*>(matrix + (16 * m + fragment_row(i)) * stride + 16 * n + fragment_column(i)) = {
              sums[m][n][i], sums[m][n][i + 1]};
        }
      }
    }
  }
};

}  // namespace lamina
