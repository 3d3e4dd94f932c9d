#pragma once

// The kernel of kernels/head.cuh, which stands for the loss's chain and the product before it. It leaves the
// bias's gradient to the update.

#include "cuda/codegen/tasks.h"

namespace lamina {

bool fits_head(const Model& model, const Plan& plan, const GpuTraits& gpu);

/// `epilogue` takes the gradient of the last product's input. Returns the task that records the loss.
Task write_head(ProgramWriter& writer, const Instance& epilogue);

}  // namespace lamina
