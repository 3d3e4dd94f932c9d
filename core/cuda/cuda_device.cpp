#include "cuda/cuda_device.h"

#include <fmt/core.h>

#include "base/machine.h"
#include "base/parallel.h"
#include "cuda/compile_ahead.h"
#include "cuda/cuda_engine.h"
#include "cuda/cuda_rbm.h"
#include "cuda/gpu_rules.h"
#include "cuda/plugin_survey.h"
#include "cuda/runtime.h"
#include "cuda/step_rules.h"
#include "engine/common.h"

namespace lamina {
namespace {

constexpr int oldest_architecture = 75;
constexpr int oldest_with_bf16 = 80;
constexpr std::size_t max_trials = 65535;

int attribute(cudaDeviceAttr which, int index) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, index), "report its properties");
  return value;
}

Explanation explain_on(const GpuTraits& gpu, const Job& job, const Samples& train, const Samples* validation) {
  const JobPrograms programs(job, gpu, train, validation);
  return {programs.training.path, programs.training.reason, describe_stages(programs.training.plan, job.model()),
          programs.bytes};
}

class CudaDevice : public Device {
 public:
  CudaDevice(const Gpu& gpu, std::string name) : gpu_(gpu), name_(std::move(name)) {}

  std::string id() const override { return fmt::format("cuda:{}", gpu_.index); }
  std::string description() const override { return gpu_.traits.portable ? name_ + ", portable kernels" : name_; }
  Precision preferred_precision() const override { return has_bf16() ? Precision::bf16 : Precision::fp32; }

  std::int64_t free_bytes() const override {
    return usable_gpu_bytes(memory().first, attribute(cudaDevAttrIntegrated, gpu_.index) != 0,
                            available_bytes().value_or(0));
  }
  std::int64_t total_bytes() const override { return memory().second; }

  Explanation explain(const Job& job, const Samples& train, const Samples* validation) const override {
    check_job(job);
    return explain_on(gpu_.traits, job, train, validation);
  }

  void compile_kernels(const Job& job, std::int64_t validation_rows) const override {
    check_job(job);
    CompileAhead(gpu_).start_table(job, validation_rows);
  }

  std::unique_ptr<Engine> make_engine(const Job& job, std::shared_ptr<const Samples> train,
                                      std::shared_ptr<const Samples> validation) override {
    check_job(job);
    JobPrograms programs(job, gpu_.traits, *train, validation.get());
    require_memory(*this, programs.bytes);
    return make_cuda_engine(gpu_, job, std::move(programs), *train, std::move(validation));
  }

  std::unique_ptr<Predictor> make_predictor(const Job& job, std::span<const Weights> weights) override {
    check_job(job);
    return make_cuda_predictor(gpu_, job, weights);
  }

  void train_rbm(std::span<Rbm> stack, const RbmTraining& training, const Samples& samples) override {
    gpu_.select();
    train_rbm_on_gpu(stack, training, samples);
  }

 private:
  /// The free and the total bytes.
  std::pair<std::int64_t, std::int64_t> memory() const {
    gpu_.select();
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "report its free memory");
    return {free, total};
  }

  bool has_bf16() const { return gpu_.traits.architecture >= oldest_with_bf16; }

  void check_job(const Job& job) const {
    if (job.precision == Precision::bf16 && !has_bf16()) {
      throw InputError(fmt::format("The {} has no bf16 arithmetic. Set train.precision to fp32 or auto.", name_));
    }
    if (job.trials.size() > max_trials)
      throw RunError(fmt::format("At most {} trials can train together on a GPU.", max_trials));
  }

  Gpu gpu_;
  std::string name_;
};

/// Why no GPU of this index can be used, or nothing.
std::string obstacle(int index) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) return "there is no NVIDIA driver";
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    return fmt::format("the NVIDIA driver is for CUDA {}, but this build needs CUDA {}", driver / 1000,
                       CUDART_VERSION / 1000);
  }
  if (status != cudaSuccess) return cudaGetErrorString(status);
  return index < count ? "" : fmt::format("there is no GPU {}, since this machine has {}", index, count);
}

}  // namespace

GpuTraits traits_of_gpu(int index) {
  return {
      10 * attribute(cudaDevAttrComputeCapabilityMajor, index) + attribute(cudaDevAttrComputeCapabilityMinor, index),
      attribute(cudaDevAttrMultiProcessorCount, index), attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, index),
      attribute(cudaDevAttrL2CacheSize, index), is_portable_asked()};
}

CudaProbe open_cuda(int index) {
  if (std::string why_not = obstacle(index); !why_not.empty()) return {nullptr, why_not};
  const Gpu gpu{index, traits_of_gpu(index)};
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "report its properties");
  if (gpu.traits.architecture < oldest_architecture) {
    return {nullptr, fmt::format("the {} is sm_{}, and Lamina needs sm_{}", properties.name, gpu.traits.architecture,
                                 oldest_architecture)};
  }
  if (const cudaError_t status = cudaSetDevice(index); status != cudaSuccess)
    return {nullptr, cudaGetErrorString(status)};
  return {std::make_unique<CudaDevice>(gpu, properties.name), ""};
}

int count_gpus() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

bool has_cuda_compiler() { return true; }

std::optional<Explanation> preview_on_gpu(const Job& job, const Samples& train, const Samples* validation) {
  return explain_on(GpuTraits(), job, train, validation);
}

void check_device_code(const Job& job) {
  const GpuTraits gpu;
  std::vector<Compilation> compilations{StepRules::compilation_for(job, gpu)};
  for (const bool training : {true, false}) {
    const Program program = make_program(job, gpu, training, job.batch_size);
    const PluginSurvey survey(job, program, gpu.architecture);
    compilations.push_back({program.source, job.precision, gpu.architecture});
    compilations.insert(compilations.end(), survey.kernels.begin(), survey.kernels.end());
  }
  parallel_for(std::ssize(compilations), [&](std::int64_t i) { compile(compilations[i]); });
}

}  // namespace lamina
