#pragma once

// The usual ways to write a per-row MSE against labels with Thrust.

#include <cuda_runtime_api.h>

namespace lamina {

/// A row-major matrix without padding and a label for each row, both in device memory.
struct LabelledRows {
  const float* values;
  const int* labels;
  int rows;
  int columns;
};

// These two leave the losses in device memory.
void mse_by_atomic_adds(LabelledRows data, float* losses, cudaStream_t stream);
void mse_by_key(LabelledRows data, float* losses, cudaStream_t stream);

/// A reduction for each row, which leaves the losses in host memory. Each thread has a stream of its own.
void mse_by_reductions(LabelledRows data, float* losses, int threads);

}  // namespace lamina
