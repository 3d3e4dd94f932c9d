#pragma once

#include <lamina/abi.h>

#include "cuda/kernels/run.h"

namespace lamina {

/// Describes a bf16 matrix to the GPU's copy engine. Trials that share it count as one.
MatrixMap map_matrix(const LaminaView& view, int trials, int rows);

}  // namespace lamina
