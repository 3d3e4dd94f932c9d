#pragma once

#include <memory>
#include <span>

#include "plan/job.h"

namespace lamina {

/// One model's inference for a single row, planned once. It never changes, so any number of threads may call it.
class CpuRowModel {
 public:
  virtual ~CpuRowModel() = default;

  /// `outputs` are as `Predictions::outputs`. Each thread keeps its own working memory, and so soon allocates nothing.
  virtual void predict(std::span<const double> inputs, std::span<double> outputs) const = 0;
};

std::unique_ptr<const CpuRowModel> make_cpu_row_model(const Job& job, const Weights& weights);

}  // namespace lamina
