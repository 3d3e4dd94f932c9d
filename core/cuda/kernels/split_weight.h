#pragma once

// While a large matrix trains, each fp32 weight is kept as two halves: its bf16 copy, which the products need anyway,
// and the 16 bits that rounding took off. Nothing is lost, and an update moves a quarter fewer bytes to and from
// memory.

#include <lamina/detail/platform.h>

namespace lamina {

/// The bf16 copy in the upper half, and the remainder in the lower.
__device__ inline unsigned split_weight(float weight) {
  // Rounding the GPU's own NaN up would carry into the sign, and the copy would read as zero.
  return (weight == weight ? __float_as_uint(weight) : 0x7FC00000) + 0x8000;
}

__device__ inline float join_weight(unsigned halves) { return __uint_as_float(halves - 0x8000); }

}  // namespace lamina
