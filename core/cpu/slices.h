#pragma once

#include <vector>

#include "cpu/batch.h"
#include "cpu/scratch.h"

namespace lamina {

/// Runs training batches. Where it pays, each thread takes a slice of the rows through forward and backward, and the
/// slices' gradients are then added up. The threads then need not wait for each other after every stage, and a row's
/// activations stay in one core's cache.
template <class S> class SlicedBatches {
 public:
  void run(const CpuBatch<S>& batch);

 private:
  CpuBatch<S> slice_of(const CpuBatch<S>& batch, std::int64_t index, std::int64_t slices);

  /// Those of each slice but the first, which writes the batch's own.
  std::vector<AlignedVector<S>> gradients_;
};

}  // namespace lamina
