#pragma once

#include "base/samples.h"
#include "cuda/kernels/run.h"
#include "cuda/runtime.h"
#include "plan/plan.h"

namespace lamina {

inline Element input_element(const Plan& plan) { return plan.buffers[plan.stages.front().input].element; }

/// Some samples in device memory, in the types that a plan reads.
class DeviceSamples {
 public:
  DeviceSamples(const Samples& samples, std::int64_t first, std::int64_t count, const Plan& plan, cudaStream_t stream);

  static std::int64_t bytes_needed(const Samples& samples, const Plan& plan);

  const SampleViews& views() const { return views_; }

 private:
  DeviceSegment upload(const Segment& segment, Element element);
  /// The device gathers and scales the windows once, so that a step reads them as a plain matrix.
  DeviceSegment upload_scaled(const Segment& segment, Element element);
  template <class T> const T* keep(DeviceMemory memory) { return memory_.emplace_back(std::move(memory)).as<T>(); }

  std::int64_t first_;
  std::int64_t count_;
  cudaStream_t stream_;
  std::vector<DeviceMemory> memory_;
  SampleViews views_{};
};

}  // namespace lamina
