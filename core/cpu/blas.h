#pragma once

#include <lamina/abi.h>

namespace lamina {

/// OpenBLAS on the calling thread alone. It is loaded at the first call, so a GPU run never pays for it.
void blas_product(const LaminaProduct& product, float);
void blas_product(const LaminaProduct& product, double);

}  // namespace lamina
