#pragma once

// When the layered path's products run in the kernels that need sm_90, and how those are launched.

#include <optional>

#include "cuda/codegen/fused_product.h"

namespace lamina {

struct RingShape {
  /// The grid, the cluster, the threads and the shared memory.
  Launch launch;
  int stages = 0;
};

/// A tile of an OverlappedProduct has this many columns.
inline constexpr int overlapped_width = 256;

/// Each gives nothing where cuBLASLt and a kernel for the chain, or a FusedProduct, would be quicker.
std::optional<RingShape> choose_overlapped_shape(const GpuTraits& gpu, const ProductSize& size);
std::optional<RingShape> choose_split_shape(const GpuTraits& gpu, const ProductSize& size);

}  // namespace lamina
