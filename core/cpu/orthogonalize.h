#pragma once

#include <lamina/abi.h>

#include <cstdint>

namespace lamina {

/// Runs the Newton-Schulz iteration on a dense matrix, in place.
template <class S>
void cpu_orthogonalize(const LaminaNewtonSchulz& settings, S* matrix, std::int64_t rows, std::int64_t columns,
                       bool bf16_products);

}  // namespace lamina
