#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/rank_share.h"

namespace lamina {

/// One trial's batch on the CPU: what it reads, and where its results go.
template <class S> struct CpuBatch {
  const Plan& plan;
  const TensorLayout& layout;
  const Trial& trial;
  const Samples& samples;
  /// The sample in each row.
  std::span<const int> indices;
  std::int64_t step;
  std::byte* arena;
  S* weights;
  S* gradients;
  /// Each row's loss, before its sample weight.
  S* losses;
  /// Training: one over the sum of the rows' shares.
  double loss_scale = 1;
  /// Where ranks share the batch, `indices` has only this rank's rows.
  const RankShare* share = nullptr;
  /// If set, sees each stage's results with words for what they are.
  const std::function<void(std::span<const S>, const std::string&)>* watch = nullptr;

  const Model& model() const { return *trial.model; }
  int rows() const { return static_cast<int>(indices.size()); }
  int first_batch_row() const { return share != nullptr ? share->first : 0; }

  /// Null for buffer -1. CPU buffers have no padding.
  S* at(int buffer, std::int64_t row = 0) const {
    if (buffer < 0) return nullptr;
    return reinterpret_cast<S*>(arena + plan.buffers[buffer].offset) + row * plan.buffers[buffer].stride;
  }
};

/// Gathers the rows and runs forward and the loss; under a training plan, backward too.
template <class S> void run_batch(const CpuBatch<S>& batch);

/// In training, the forward of the chain with the loss is also its backward.
template <class S> void run_chain(const CpuBatch<S>& batch, const Stage& stage, bool backward);

}  // namespace lamina
