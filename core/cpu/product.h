#pragma once

#include <lamina/abi.h>

namespace lamina {

/// One trial's matrix product. Small ones run in plain loops, and large ones through CBLAS on the thread pool.
template <class S> void cpu_product(const LaminaProduct& product, bool round_to_bf16);

}  // namespace lamina
