#pragma once

#include <memory>
#include <optional>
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

/// It also counts GPUs that are too old to use, and is 0 without a driver.
int count_gpus();

/// Whether this build can compile device code.
bool has_cuda_compiler();

/// How an H100 would run the job, which needs no GPU. It is empty in a build without CUDA.
std::optional<Explanation> preview_on_gpu(const Job& job, const Samples& train, const Samples* validation);

/// Compiles every kernel that the job would launch on an H100, which needs no GPU. Code that does not compile gives
/// an InputError with the author's file and line.
void check_device_code(const Job& job);

}  // namespace lamina
