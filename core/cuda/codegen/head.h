#pragma once

// Writes the kernel of kernels/head.cuh, which replaces the last product and the loss's chain. The update kernel
// computes the bias's gradient.

#include "cuda/codegen/tasks.h"

namespace lamina {

bool fits_head(const Model& model, const Plan& plan, const GpuTraits& gpu);

/// `epilogue` takes the gradient of the last product's input. Returns the task that records the loss.
Task write_head(ProgramWriter& writer, const Instance& epilogue);

}  // namespace lamina
