#pragma once

#include <lamina/abi.h>

#include <cstdint>

namespace lamina {

/// The widest vectors that a product may use. Tests ask for the narrower ones.
enum class VectorBytes { sse = 16, avx2 = 32, avx512 = 64 };

VectorBytes widest_vectors();

/// One trial's matrix product, on the calling thread. With `accumulates` it is added to C.
///
/// Each result is summed in the order of its terms. So it does not depend on the other rows and columns, or on how
/// threads share them.
template <class S> void gemm(const LaminaProduct& product, bool accumulates = false, VectorBytes = widest_vectors());

/// `to[column * to_stride + row] = from[row * from_stride + column]`.
template <class S>
void transpose(const S* from, std::int64_t from_stride, int rows, int columns, S* to, std::int64_t to_stride);

}  // namespace lamina
