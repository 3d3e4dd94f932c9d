#include "cuda/cuda_device.h"

namespace lamina {

CudaProbe open_cuda(int /*index*/) { return {nullptr, "this build has no CUDA back end"}; }

int count_gpus() { return 0; }

bool has_cuda_compiler() { return false; }

void check_device_code(const Job& /*job*/) {
  throw RunError("This build has no CUDA back end, so it cannot compile device code.");
}

}  // namespace lamina
