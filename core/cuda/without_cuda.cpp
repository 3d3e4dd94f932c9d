#include "cuda/cuda_device.h"

namespace lamina {

CudaProbe open_cuda(int /*index*/) { return {nullptr, "this build has no CUDA back end"}; }

}  // namespace lamina
