#pragma once

#include <future>
#include <span>

#include "cuda/codegen/program.h"
#include "cuda/runtime.h"

namespace lamina {

/// The table of kernels/step_rule.cuh, with the kernel that fills it. That one compiles beside the job's others.
class StepRules {
 public:
  static constexpr const char* kernel_name = "step_rules";

  /// The table has room for `slots` steps.
  StepRules(const Job& job, const GpuTraits& gpu, int slots, cudaStream_t stream);

  static Compilation compilation_for(const Job& job, const GpuTraits& gpu);
  static std::int64_t bytes_per_slot(const Job& job);

  /// `rates` is [step][trial].
  void fill(std::int64_t first_step, std::span<const Rates> rates);
  const void* table() const { return rules_.as(); }

 private:
  int trials_;
  cudaStream_t stream_;
  std::shared_future<cudaKernel_t> kernel_;
  DeviceMemory settings_, rates_, rules_;
};

}  // namespace lamina
