#pragma once

#include "engine/engine.h"

namespace lamina {

/// Wraps a device that cannot read `SparseInputs`, such as a GPU. Its predictors get them as dense rows, a few at a
/// time. Data with more inputs than a dense table may have is refused.
std::unique_ptr<Device> with_dense_inputs(std::unique_ptr<Device> device);

}  // namespace lamina
