#pragma once

#include "base/sample_store.h"
#include "engine/common.h"

namespace lamina {

/// Consecutive steps that take their batches from the same samples in memory: one chunk, or all the samples if they are
/// not streamed. A chunk is shuffled and cut into batches as if it were an epoch with the chunk's number.
struct Stretch {
  std::int64_t chunk;
  std::int64_t steps;
  Batches batches;
  /// The number of the first of these steps, as `batches` counts them.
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

  /// The longest stretch that starts at `step`, stays within one chunk and has at most `steps` steps.
  Stretch stretch(std::int64_t step, std::int64_t steps) const;

  /// The stored samples that make up these rows of a chunk.
  std::vector<RowRange> samples_of(std::int64_t chunk, RowRange rows) const;

 private:
  /// The first step of an epoch's `index`-th chunk, counted from the start of the epoch.
  std::int64_t first_step(std::int64_t index) const { return index * batches_.per_epoch / per_epoch_; }

  const SampleStore* store_;
  Batches batches_;
  bool shuffle_;
  std::int64_t per_epoch_ = 1;
};

}  // namespace lamina
