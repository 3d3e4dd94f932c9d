#include "cuda/step_rules.h"

#include <array>

#include "base/context.h"
#include "cuda/codegen/optimizer.h"
#include "cuda/kernels/run.h"

namespace lamina {

StepRules::StepRules(const Job& job, const GpuTraits& gpu, int slots, cudaStream_t stream)
    : trials_(static_cast<int>(job.trials.size())),
      stream_(stream),
      settings_(DeviceMemory::of<double>(step_rule_settings(job), stream)),
      rates_(std::int64_t{sizeof(Rates)} * slots * trials_, stream),
      rules_(step_rule_bytes(job) * slots * trials_, stream) {
  int device = 0;
  check(cudaGetDevice(&device), "be selected");
  const Compilation compilation = compilation_for(job, gpu);
  kernel_ = std::async(std::launch::async, in_this_context([device, compilation] {
                         check(cudaSetDevice(device), "be selected");
                         return load_kernel(compilation, kernel_name);
                       }));
}

Compilation StepRules::compilation_for(const Job& job, const GpuTraits& gpu) {
  // bf16's quicker arithmetic is not wanted here.
  return {step_rules_source(job), job.precision == Precision::fp64 ? job.precision : Precision::fp32, gpu.architecture};
}

std::int64_t StepRules::bytes_per_slot(const Job& job) {
  return std::ssize(job.trials) * (step_rule_bytes(job) + std::int64_t{sizeof(Rates)});
}

void StepRules::fill(std::int64_t first_step, std::span<const Rates> rates) {
  rates_.write(0, rates.data(), static_cast<std::int64_t>(rates.size_bytes()));
  StepRuleTables tables{settings_.as<double>(),
                        rates_.as<double>(),
                        rules_.as(),
                        first_step,
                        static_cast<int>(rates.size() / trials_),
                        trials_};
  std::array<void*, 1> arguments{&tables};
  launch_kernel(kernel_.get(), {dim3(ceil_div(std::ssize(rates), block_threads)), dim3(block_threads)},
                arguments.data(), stream_);
}

}  // namespace lamina
