#include "cpu/cpu_row.h"

#include <algorithm>

#include "cpu/batch.h"
#include "engine/common.h"

namespace lamina {
namespace {

/// A thread's memory for one row, which grows to suit the largest model that the thread has run.
struct RowMemory {
  std::shared_ptr<Numbers> numbers = std::make_shared<Numbers>(std::vector<double>());
  Samples samples{.count = 1, .inputs = {{numbers}}};
  std::vector<std::byte> arena;
};

template <class S> class RowModel : public CpuRowModel {
 public:
  RowModel(const Job& job, const Weights& weights)
      : trial_(job.trials.front()),
        plan_(make_plan(job, {.rows = 1})),
        layout_(lay_out_tensors(job.model(), {})),
        weights_(pack<S>(layout_, weights)) {}

  void predict(std::span<const double> inputs, std::span<double> outputs) const override {
    thread_local RowMemory memory;
    std::get<std::vector<double>>(*memory.numbers).assign(inputs.begin(), inputs.end());
    memory.samples.inputs.front().width = static_cast<int>(inputs.size());
    if (std::ssize(memory.arena) < plan_.arena_bytes) memory.arena.resize(plan_.arena_bytes);
    const int sample = 0;
    // Inference only reads the weights.
    S* weights = const_cast<S*>(weights_.data());
    const CpuBatch<S> batch{plan_,   layout_, trial_, memory.samples, {&sample, 1}, 0, memory.arena.data(),
                            weights, nullptr, nullptr};
    run_batch(batch);
    std::copy_n(batch.at(plan_.stages.back().output), outputs.size(), outputs.begin());
  }

 private:
  Trial trial_;
  Plan plan_;
  TensorLayout layout_;
  std::vector<S> weights_;
};

}  // namespace

std::unique_ptr<const CpuRowModel> make_cpu_row_model(const Job& job, const Weights& weights) {
  if (job.precision == Precision::fp64) return std::make_unique<RowModel<double>>(job, weights);
  return std::make_unique<RowModel<float>>(job, weights);
}

}  // namespace lamina
