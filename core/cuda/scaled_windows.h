#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "plan/plan.h"

namespace lamina {

/// A Segment with shifts and factors, in device memory.
struct DeviceWindows {
  const double* numbers;
  const std::int64_t* starts;
  const double* shifts;
  const double* factors;
  std::int64_t count;
  int width;
  int columns;
};

/// Writes each window as a row of a matrix, and does not wait. It scales in doubles and rounds last, since bf16 could
/// not tell apart the values of a series that lies far from 0.
void scale_windows(const DeviceWindows& windows, void* matrix, int stride, Element element, cudaStream_t stream);

}  // namespace lamina
