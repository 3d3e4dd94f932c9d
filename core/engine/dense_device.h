#pragma once

#include "engine/engine.h"

namespace lamina {

/// Stands before a device that takes no `SparseInputs`, as a GPU does. Its predictors get them as dense rows, a few at
/// a time. More of them to a row than a dense table may have are refused.
std::unique_ptr<Device> with_dense_inputs(std::unique_ptr<Device> device);

}  // namespace lamina
