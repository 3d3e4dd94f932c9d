#include <cuda_bf16.h>

#include "cuda/runtime.h"
#include "cuda/scaled_windows.h"

namespace lamina {
namespace {

constexpr int window_threads = 256;

template <class T> __global__ void scale_kernel(DeviceWindows windows, T* matrix, int stride) {
  const std::int64_t cell = std::int64_t{blockIdx.x} * window_threads + threadIdx.x;
  const std::int64_t window = cell / stride, i = cell % stride;
  if (window >= windows.count) return;
  const std::int64_t own = window * windows.columns + i % windows.columns;
  double value = 0;
  if (i < windows.width)
    value = (windows.numbers[windows.starts[window] + i] - windows.shifts[own]) * windows.factors[own];
  if constexpr (sizeof(T) == sizeof(double)) {
    matrix[cell] = value;
  } else {
    matrix[cell] = static_cast<T>(static_cast<float>(value));
  }
}

}  // namespace

void scale_windows(const DeviceWindows& windows, void* matrix, int stride, Element element, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>((windows.count * stride + window_threads - 1) / window_threads);
  const auto launch = [&](auto* cells) { scale_kernel<<<blocks, window_threads, 0, stream>>>(windows, cells, stride); };
  if (element == Element::f64) launch(static_cast<double*>(matrix));
  if (element == Element::f32) launch(static_cast<float*>(matrix));
  if (element == Element::bf16) launch(static_cast<__nv_bfloat16*>(matrix));
  check(cudaGetLastError(), "launch a kernel");
}

}  // namespace lamina
