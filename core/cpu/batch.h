#pragma once

#include <lamina/abi.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/parallel.h"
#include "engine/rank_share.h"

namespace lamina {

/// Fewer values than this are not worth a thread of their own.
inline constexpr std::int64_t min_thread_values = 4096;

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
  /// [row][head], as `Predictions::losses`.
  S* losses;
  /// The threads that the rows are split for. Training counts even those that are busy with other trials, so that a
  /// trial's sums do not depend on what runs beside it.
  int threads = 1;
  /// In training, for each head: one over the sum of the rows' shares.
  const double* loss_scales = nullptr;
  /// Where ranks share the batch, `indices` has only this rank's rows.
  const RankShare* share = nullptr;
  /// If set, sees each stage's results with words for what they are.
  const std::function<void(std::span<const S>, const std::string&)>* watch = nullptr;
  /// Where threads take slices of the rows, `indices` and `losses` begin at this row of the arena.
  int first_slice_row = 0;

  const Model& model() const { return *trial.model; }
  int rows() const { return static_cast<int>(indices.size()); }
  int first_batch_row() const { return (share != nullptr ? share->first : 0) + first_slice_row; }

  /// The parts that the rows are split into, for a stage with so many values in each.
  std::int64_t row_parts(std::int64_t row_values) const {
    return std::clamp<std::int64_t>(rows() * row_values / min_thread_values, 1, std::clamp(rows(), 1, threads));
  }

  /// The start of a row of the batch, or null for buffer -1. CPU buffers have no padding.
  S* at(int buffer, std::int64_t row = 0) const {
    if (buffer < 0) return nullptr;
    const Buffer& found = plan.buffers[buffer];
    return reinterpret_cast<S*>(arena + found.offset) + (first_slice_row + row) * found.members * found.stride;
  }
};

/// A batch passes forward through each stage, and then backward through each in reverse.
inline int pass_count(const Plan& plan) { return 2 * static_cast<int>(plan.stages.size()); }
inline const Stage& stage_of_pass(const Plan& plan, int pass) {
  return plan.stages[std::min(pass, pass_count(plan) - 1 - pass)];
}

/// Runs the passes from `first` up to `last`. The first of all also gathers the rows, and only a training plan has work
/// for the backward ones.
template <class S> void run_passes(const CpuBatch<S>& batch, int first, int last);

template <class S> void run_batch(const CpuBatch<S>& batch) { run_passes(batch, 0, pass_count(batch.plan)); }

/// In training, the forward of a chain with a loss is also its backward.
template <class S> void run_chain(const CpuBatch<S>& batch, const Stage& stage, bool backward);

template <class S> void run_embedding(const CpuBatch<S>& batch, const Stage& stage, bool backward);

/// Before a chain's forward: fills in its batch statistics, and updates their running averages.
template <class S> void take_statistics(const CpuBatch<S>& batch, const Stage& stage);

/// After that chain's backward, which leaves each statistic's gradient in that of its running average: adds what flows
/// through them to the input's gradient, and sums the bias's.
template <class S> void back_through_statistics(const CpuBatch<S>& batch, const Stage& stage);

/// A call of a formula on the batch, with all but its arrays.
template <class S> LaminaFormulaCall formula_call(const CpuBatch<S>& batch, int rows, int width) {
  LaminaFormulaCall call{};
  call.size = LAMINA_SIZE_THROUGH(LaminaFormulaCall, gradients);
  call.dtype = sizeof(S) == sizeof(double) ? LAMINA_FLOAT64 : LAMINA_FLOAT32;
  call.mode = batch.plan.training ? LAMINA_MODE_TRAINING : LAMINA_MODE_INFERENCE;
  call.width = width;
  call.rows = rows;
  return call;
}

}  // namespace lamina
