#include "cpu/cpu_device.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "base/machine.h"
#include "base/parallel.h"
#include "cpu/cpu_chunks.h"
#include "cpu/cpu_engine.h"
#include "cpu/cpu_rbm.h"

namespace lamina {
namespace {

/// What follows the colon on the file's first line that starts with `key`.
std::string system_fact(const char* file, std::string_view key) {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    const std::size_t start = line.find_first_not_of(" \t", line.find(':') + 1);
    if (line.starts_with(key) && start != std::string::npos) return line.substr(start);
  }
  return {};
}

std::int64_t job_bytes(const Job& job, const Samples& train, const Samples* validation) {
  const Plan plan = cpu_training_plan(job, train);
  const std::int64_t size = lay_out_tensors(job.model(), {}).size;
  const std::int64_t trials = std::ssize(job.trials);
  const std::int64_t slots = 2 * (1 + job.weight_states()) + (validation != nullptr ? 1 : 0);
  const std::int64_t per_thread = plan.arena_bytes + size * (size_of(plan.real) + size_of(Element::f64));
  return trials * slots * size * size_of(plan.real) + std::min<std::int64_t>(trials, thread_count()) * per_thread +
         CpuChunks::bytes_needed(train, job.batch_size) +
         (validation != nullptr ? CpuChunks::bytes_needed(*validation, 1) : 0);
}

class CpuDevice : public Device {
 public:
  std::string id() const override { return "cpu"; }

  std::string description() const override {
    const std::string name = system_fact("/proc/cpuinfo", "model name");
    return fmt::format("{}, {} thread{}", name.empty() ? "CPU" : name, thread_count(), thread_count() == 1 ? "" : "s");
  }

  Precision preferred_precision() const override { return Precision::fp32; }

  std::int64_t free_bytes() const override {
    return available_bytes().value_or(std::numeric_limits<std::int64_t>::max());
  }

  std::int64_t total_bytes() const override { return machine_bytes(); }

  Explanation explain(const Job& job, const Samples& train, const Samples* validation) const override {
    return {"cpu", "the CPU runs each stage in turn", describe_stages(cpu_training_plan(job, train), job.model()),
            job_bytes(job, train, validation)};
  }

  std::unique_ptr<Engine> make_engine(const Job& job, std::shared_ptr<const Samples> train,
                                      std::shared_ptr<const Samples> validation) override {
    require_memory(*this, job_bytes(job, *train, validation.get()));
    return make_cpu_engine(job, std::move(train), std::move(validation));
  }

  std::unique_ptr<Predictor> make_predictor(const Job& job, std::span<const Weights> weights) override {
    return make_cpu_predictor(job, weights);
  }

  void train_rbm(std::span<Rbm> stack, const RbmTraining& training, const Samples& samples) override {
    train_rbm_on_cpu(stack, training, samples);
  }
};

}  // namespace

std::unique_ptr<Device> open_cpu() { return std::make_unique<CpuDevice>(); }

}  // namespace lamina
