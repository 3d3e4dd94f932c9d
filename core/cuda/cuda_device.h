#pragma once

#include <memory>
#include <string>

#include "engine/engine.h"

namespace lamina {

struct CudaProbe {
  std::unique_ptr<Device> device;
  /// Where `device` is null: a build without CUDA, no driver, no such GPU, or one that is too old.
  std::string why_not;
};

/// Creating the context takes about 0.1 s, so call this on a thread beside the reading of the data.
CudaProbe open_cuda(int index);

}  // namespace lamina
