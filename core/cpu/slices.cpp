#include "cpu/slices.h"

#include "base/parallel.h"
#include "cpu/simd.h"
#include "cpu/sparse_product.h"
#include "cpu/update.h"

namespace lamina {
namespace {

// Each slice reads all the weights and writes a whole gradient, which pays only if it has rows enough for its weights.
constexpr std::int64_t max_weights_for_each_row = 2200;
constexpr std::int64_t min_slice_rows = 32;
// In multiply-adds: the least that is worth a thread.
constexpr std::int64_t min_slice_work = 1 << 15;

template <class S> int slice_count(const CpuBatch<S>& batch) {
  const std::int64_t rows = std::int64_t{batch.rows()} / batch.threads * batch.plan.stages.back().members;
  const std::int64_t weights = batch.layout.size;
  const bool pays = rows >= min_slice_rows && weights <= rows * max_weights_for_each_row;
  return pays && rows * weights >= min_slice_work ? batch.threads : 1;
}

/// Such a pass runs on the whole batch, between the passes that are sliced.
bool needs_all_rows(const Plan& plan, int pass) {
  const Stage& stage = stage_of_pass(plan, pass);
  return stage.statistics >= 0 || stage.kind == Stage::Kind::general || (stage.producer < 0 && has_sparse_inputs(plan));
}

template <class S> LAMINA_VECTORISED void add_values(const S* __restrict values, std::int64_t count, S* sums) {
  for (std::int64_t i = 0; i < count; ++i) sums[i] += values[i];
}

}  // namespace

template <class S>
CpuBatch<S> SlicedBatches<S>::slice_of(const CpuBatch<S>& batch, std::int64_t index, std::int64_t slices) {
  CpuBatch<S> slice = batch;
  slice.threads = 1;
  slice.first_slice_row = static_cast<int>(batch.rows() * index / slices);
  slice.indices = batch.indices.first(batch.rows() * (index + 1) / slices).subspan(slice.first_slice_row);
  slice.losses += slice.first_slice_row * batch.model().heads.size();
  if (index > 0) slice.gradients = gradients_[index - 1].data();
  return slice;
}

template <class S> void SlicedBatches<S>::run(const CpuBatch<S>& batch) {
  const int slices = batch.watch != nullptr ? 1 : slice_count(batch);
  if (slices == 1) return run_batch(batch);
  if (gradients_.empty()) gradients_.assign(slices - 1, AlignedVector<S>(batch.layout.size));
  const int passes = pass_count(batch.plan);
  for (int first = 0, last = 0; first < passes; first = last) {
    const bool is_whole = needs_all_rows(batch.plan, first);
    while (last < passes && needs_all_rows(batch.plan, last) == is_whole) ++last;
    if (is_whole) {
      run_passes(batch, first, last);
    } else {
      parallel_for(slices, [&](std::int64_t index) { run_passes(slice_of(batch, index, slices), first, last); });
    }
  }
  share_weights(batch.layout, [&](std::int64_t first, std::int64_t last) {
    for (const AlignedVector<S>& own : gradients_)
      add_values(own.data() + first, last - first, batch.gradients + first);
  });
}

template class SlicedBatches<float>;
template class SlicedBatches<double>;

}  // namespace lamina
