#include "cuda/cuda_device.h"

namespace lamina {

CudaProbe open_cuda(int /*index*/) { return {nullptr, "this build has no CUDA back end"}; }

int count_gpus() { return 0; }

bool has_cuda_compiler() { return false; }

std::optional<Explanation> preview_on_gpu(const Job& /*job*/, const Samples& /*train*/, const Samples* /*validation*/) {
  return std::nullopt;
}

void check_device_code(const Job& /*job*/) {
  throw RunError("This build has no CUDA back end, so it cannot compile device code.");
}

}  // namespace lamina
