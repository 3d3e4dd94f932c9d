#pragma once

#include "cuda/device_samples.h"
#include "cuda/executor.h"
#include "engine/chunk_feed.h"

namespace lamina {

/// The validation rows, and each trial's mean loss over them. Streamed rows pass through the device each time.
class Validation {
 public:
  Validation(const Job& job, const GpuTraits& gpu, Program program, std::shared_ptr<const Samples> samples,
             const Stream& stream);

  static std::int64_t bytes_needed(const Job& job, const Program& program, const Samples& samples);

  std::vector<double> mean_losses(Run run);

 private:
  void upload(const Samples& samples);

  const Job& job_;
  const Stream& stream_;
  Executor executor_;
  HostChunks chunks_;
  int trials_;
  DeviceMemory losses_;
  DeviceMemory sums_;
  // These three belong to the latest upload.
  std::optional<DeviceSamples> samples_;
  DeviceMemory weights_;
  std::vector<double> shares_;
};

}  // namespace lamina
