#pragma once

// The kernel of kernels/head.cuh, which stands for a plan's last two stages. It leaves the bias's gradient to the
// update.

#include "cuda/codegen/glue.h"

namespace lamina {

bool fits_head(const Model& model, const Plan& plan, const GpuTraits& gpu);

/// `epilogue` takes the gradient of the last product's input. Returns the task that records the loss.
Task write_head(Glue& glue, const Plan& plan, const GpuTraits& gpu, const std::string& epilogue);

}  // namespace lamina
