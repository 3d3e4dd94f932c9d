#include "cpu/product.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/parallel.h"
#include "cpu/gemm.h"
#include "cpu/simd.h"
#include "plan/plan.h"

namespace lamina {
namespace {

// In multiply-adds: the least that is worth packing an operand, and the least that is worth a thread.
constexpr std::int64_t min_gemm_work = 1 << 12;
constexpr std::int64_t min_thread_work = 1 << 16;
// Each thread that takes rows packs all of B.
constexpr std::int64_t min_thread_rows = 96;

template <class S> S dot(const S* a, const S* b, std::int64_t count) {
  // Left to itself, the compiler vectorises across these groups of four, which costs more than a short sum does.
  using Four [[gnu::vector_size(4 * sizeof(S))]] = S;
  Four partial{};
  std::int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    Four x;
    Four y;
    std::memcpy(&x, a + i, sizeof x);
    std::memcpy(&y, b + i, sizeof y);
    partial += x * y;
  }
  S sum = (partial[0] + partial[2]) + (partial[1] + partial[3]);
  for (int rest = 0; rest < 3; ++rest) sum += i + rest < count ? a[i + rest] * b[i + rest] : 0;
  return sum;
}

template <class S> LAMINA_VECTORISED void small_product(const LaminaProduct& p) {
  const auto* a = static_cast<const S*>(p.a.data);
  const auto* b = static_cast<const S*>(p.b.data);
  for (std::int64_t i = 0; i < p.m; ++i) {
    S* __restrict c = static_cast<S*>(p.c.data) + i * p.c.row_stride;
    if (p.transpose_b != 0) {
      for (std::int64_t j = 0; j < p.n; ++j) c[j] = dot(a + i * p.a.row_stride, b + j * p.b.row_stride, p.k);
      continue;
    }
    for (std::int64_t l = 0; l < p.k; ++l) {
      const S factor = p.transpose_a != 0 ? a[l * p.a.row_stride + i] : a[i * p.a.row_stride + l];
      for (std::int64_t j = 0; j < p.n; ++j) c[j] = (l == 0 ? 0 : c[j]) + factor * b[l * p.b.row_stride + j];
    }
  }
}

/// Each weight is read once, and four sums at a time share the loads of the row and hide each other's latency.
template <class S> LAMINA_VECTORISED void row_product(const LaminaProduct& p) {
  constexpr int lanes = 8;
  constexpr int block = 4;
  using Lanes [[gnu::vector_size(lanes * sizeof(S))]] = S;
  const auto* a = static_cast<const S*>(p.a.data);
  for (std::int64_t first = 0; first < p.n; first += block) {
    const S* b[block];
    // Past the end, a block repeats the last result.
    for (int j = 0; j < block; ++j)
      b[j] = static_cast<const S*>(p.b.data) + std::min(first + j, p.n - 1) * p.b.row_stride;
    Lanes sums[block] = {};
    std::int64_t done = 0;
    for (; done + lanes <= p.k; done += lanes) {
      Lanes x;
      std::memcpy(&x, a + done, sizeof x);
#pragma GCC unroll 4
      for (int j = 0; j < block; ++j) {
        Lanes y;
        std::memcpy(&y, b[j] + done, sizeof y);
        sums[j] += x * y;
      }
    }
#pragma GCC unroll 4
    for (int j = 0; j < block; ++j) {
      const Lanes& s = sums[j];
      S sum = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
      for (std::int64_t l = done; l < p.k; ++l) sum += a[l] * b[j][l];
      static_cast<S*>(p.c.data)[std::min(first + j, p.n - 1)] = sum;
    }
  }
}

LaminaView rounded_copy(LaminaView view, std::int64_t rows, std::int64_t columns, bool transposed,
                        std::vector<float>& copy) {
  if (transposed) std::swap(rows, columns);
  copy.resize(rows * columns);
  for (std::int64_t row = 0; row < rows; ++row) {
    const float* first = static_cast<const float*>(view.data) + row * view.row_stride;
    std::transform(first, first + columns, &copy[row * columns], to_bf16);
  }
  return {copy.data(), 0, columns};
}

template <class S> void advance(LaminaView& view, std::int64_t rows, std::int64_t columns, bool transposed) {
  view.data =
      static_cast<S*>(view.data) + (transposed ? columns * view.row_stride + rows : rows * view.row_stride + columns);
}

/// Each thread takes a part of the result. Where there are rows enough, it takes the same ones as in the chains before
/// and after, which are then in its own cache.
template <class S> void large_product(const LaminaProduct& whole) {
  const bool by_rows = whole.m >= whole.n || (whole.transpose_a == 0 && whole.m >= min_thread_rows * free_threads());
  const std::int64_t length = by_rows ? whole.m : whole.n;
  const std::int64_t threads =
      std::clamp<std::int64_t>(whole.m * whole.n * whole.k / min_thread_work, 1, free_threads());
  const std::int64_t share = round_up(ceil_div(length, threads), 16);
  parallel_for(ceil_div(length, share), [&](std::int64_t index) {
    LaminaProduct part = whole;
    const std::int64_t row = by_rows ? index * share : 0;
    const std::int64_t column = by_rows ? 0 : index * share;
    (by_rows ? part.m : part.n) = std::min(share, length - index * share);
    advance<S>(part.a, row, 0, part.transpose_a != 0);
    advance<S>(part.b, 0, column, part.transpose_b != 0);
    advance<S>(part.c, row, column, false);
    gemm<S>(part);
  });
}

}  // namespace

template <class S> void cpu_product(const LaminaProduct& product, bool round_to_bf16) {
  if (round_to_bf16) {
    thread_local std::vector<float> a;
    thread_local std::vector<float> b;
    LaminaProduct rounded = product;
    rounded.a = rounded_copy(product.a, product.m, product.k, product.transpose_a != 0, a);
    rounded.b = rounded_copy(product.b, product.k, product.n, product.transpose_b != 0, b);
    return cpu_product<S>(rounded, false);
  }
  const bool both_transposed = product.transpose_a != 0 && product.transpose_b != 0;
  if (product.m * product.n * product.k < min_gemm_work && !both_transposed) return small_product<S>(product);
  large_product<S>(product);
}

template <class S> void cpu_row_product(const LaminaProduct& product) { row_product<S>(product); }

template void cpu_row_product<float>(const LaminaProduct&);
template void cpu_row_product<double>(const LaminaProduct&);
template void cpu_product<float>(const LaminaProduct&, bool);
template void cpu_product<double>(const LaminaProduct&, bool);

}  // namespace lamina
