#pragma once

#include <lamina/abi.h>

#include <bit>
#include <cstdint>

namespace lamina {

/// To the nearest, with ties to even.
inline float to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return value != value ? value : std::bit_cast<float>((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
}

/// One trial's matrix product. Small ones run in plain loops, and large ones through `gemm` on the thread pool.
template <class S> void cpu_product(const LaminaProduct& product, bool round_to_bf16);

/// The same for one row of A and a transposed B, as a layer's inference has for one sample. `gemm` would first pack B.
template <class S> void cpu_row_product(const LaminaProduct& product);

}  // namespace lamina
