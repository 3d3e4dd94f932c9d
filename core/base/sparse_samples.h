#pragma once

// Samples whose inputs mostly have one usual value each. Scaling may have made that something other than 0.

#include <algorithm>

#include "base/sample_store.h"

namespace lamina {

/// The inputs of sparse samples in memory, held as their `store`. Their targets and weights stay in the `Samples`.
struct SparseInputs : SampleStore {
  /// A value for each input.
  std::shared_ptr<const std::vector<double>> usual;
  bool is_usually_zero = false;
  /// Sample i differs from `usual` in the cells from `starts[i]` to `starts[i + 1]`.
  std::vector<std::int64_t> starts = {0};
  std::vector<std::int32_t> places;
  std::vector<double> values;

  /// Its reader writes only the inputs.
  SampleReader open() const override;

  template <class S> void write(std::int64_t sample, S* dense) const {
    std::copy(usual->begin(), usual->end(), dense);
    for (std::int64_t i = starts[sample]; i < starts[sample + 1]; ++i) dense[places[i]] = static_cast<S>(values[i]);
  }
};

/// Marks the store of streamed samples that are all in memory as sparse ones. Its chunks are small only because larger
/// ones would not shuffle better, so they may grow to hold a batch of any size.
struct SparseSamples {
  virtual ~SparseSamples() = default;

  std::shared_ptr<const Samples> all;
};

/// Null for samples that are dense or streamed.
inline const SparseInputs* sparse_inputs_of(const Samples& samples) {
  return dynamic_cast<const SparseInputs*>(samples.store.get());
}

/// The sparse samples in memory that streamed samples are read from, or null if they are read from disk.
inline const Samples* held_sparsely(const Samples& streamed) {
  const auto* held = dynamic_cast<const SparseSamples*>(streamed.store.get());
  return held != nullptr ? held->all.get() : nullptr;
}

// These three take samples whose store is a `SparseInputs`.

/// Copies of the chosen rows, with sparse or with dense inputs.
Samples sparse_copy(const Samples& sparse, std::span<const RowRange> ranges);
Samples dense_copy(const Samples& sparse, RowRange range);
/// Writes what the samples have of targets, labels and weights.
void write_targets(const Samples& sparse, std::span<const RowRange> ranges, SampleBuffers to);

}  // namespace lamina
