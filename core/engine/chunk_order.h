#pragma once

#include "base/sample_store.h"
#include "engine/common.h"

namespace lamina {

/// Steps that take their batches from the same samples in memory: one chunk, or all where nothing is streamed.
/// Those samples are shuffled and cut into batches as if they were an epoch, whose number is the chunk's.
struct Stretch {
  std::int64_t chunk;
  std::int64_t steps;
  Batches batches;
  /// What `batches` calls the first of these steps.
  std::int64_t order_step;
};

/// Which stored samples make each chunk. Chunks count from 0 across epochs.
///
/// An epoch cuts the samples into blocks, from a random place, and lines the blocks up in a random order. The chunks
/// are nearly equal parts of that line, each of whole batches. Nothing here depends on a trial, so one reading serves
/// every trial of a job.
class ChunkOrder {
 public:
  ChunkOrder(const Samples& samples, std::int64_t batch_size, bool shuffle);

  std::int64_t per_epoch() const { return per_epoch_; }
  std::int64_t rows(std::int64_t chunk) const;
  std::int64_t most_rows() const;

  /// As many as it can of the `steps` steps from `step` on.
  Stretch stretch(std::int64_t step, std::int64_t steps) const;

  /// The samples that are these rows of a chunk.
  std::vector<RowRange> samples_of(std::int64_t chunk, RowRange rows) const;

 private:
  /// Within an epoch, of its `index`-th chunk.
  std::int64_t first_step(std::int64_t index) const { return index * batches_.per_epoch / per_epoch_; }

  const SampleStore* store_;
  Batches batches_;
  bool shuffle_;
  std::int64_t per_epoch_ = 1;
};

}  // namespace lamina
