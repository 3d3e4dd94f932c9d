#include "engine/chunk_order.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/sparse_samples.h"
#include "engine/portable/streams.h"

namespace lamina {
namespace {

/// A chunk is drawn from this many blocks, so that even a batch of sorted data looks like a random sample of it.
constexpr std::int64_t blocks_in_chunk = 1024;
/// A batch that is larger than a chunk is still allowed up to this size, since so little memory does not matter.
constexpr std::int64_t small_batch_bytes = 16 << 20;
/// A trial may have the same seed as the data. This keeps the order of the blocks independent of the trial's shuffle.
constexpr Seed block_seed = 0x9E3779B97F4A7C15;

}  // namespace

ChunkOrder::ChunkOrder(const Samples& samples, std::int64_t batch_size, bool shuffle)
    : store_(samples.store.get()), batches_(samples.count, batch_size), shuffle_(shuffle) {
  if (store_ == nullptr) return;
  const bool may_grow = held_sparsely(samples) != nullptr;
  if (!may_grow && batches_.size > std::max(store_->chunk_rows, small_batch_bytes / store_->form.row_bytes())) {
    throw InputError(
        fmt::format("A batch of {} rows does not fit a chunk of the streamed data, which has {}. Use a "
                    "smaller batch, or raise data.chunk_rows.",
                    batches_.size, store_->chunk_rows));
  }
  per_epoch_ = ceil_div(batches_.per_epoch, std::max<std::int64_t>(store_->chunk_rows / batches_.size, 1));
}

std::int64_t ChunkOrder::rows(std::int64_t chunk) const {
  const std::int64_t index = chunk % per_epoch_;
  return std::min(first_step(index + 1) * batches_.size, batches_.count) - first_step(index) * batches_.size;
}

std::int64_t ChunkOrder::most_rows() const {
  return std::min<std::int64_t>(ceil_div(batches_.per_epoch, per_epoch_) * batches_.size, batches_.count);
}

Stretch ChunkOrder::stretch(std::int64_t step, std::int64_t steps) const {
  if (store_ == nullptr) return {0, steps, batches_, step};
  const std::int64_t in_epoch = step % batches_.per_epoch;
  const std::int64_t index = ((in_epoch + 1) * per_epoch_ - 1) / batches_.per_epoch;
  const std::int64_t chunk = batches_.epoch(step) * per_epoch_ + index;
  const Batches batches(rows(chunk), batches_.size);
  const std::int64_t done = in_epoch - first_step(index);
  return {chunk, std::min(steps, batches.per_epoch - done), batches, chunk * batches.per_epoch + done};
}

std::vector<RowRange> ChunkOrder::samples_of(std::int64_t chunk, RowRange rows) const {
  std::int64_t position = first_step(chunk % per_epoch_) * batches_.size + rows.first;
  if (!shuffle_) return {{position, rows.count}};
  const std::int64_t count = batches_.count;
  const std::int64_t block_rows = std::max<std::int64_t>(std::min(store_->chunk_rows, count) / blocks_in_chunk, 1);
  const std::int64_t whole_blocks = count / block_rows;
  const Random random{store_->seed ^ block_seed, chunk / per_epoch_, shuffle_stream};
  const Shuffle blocks(InlinePhilox{}, random.seed, random.step, whole_blocks);
  const std::int64_t start = random.bits(1, 0)[0] % count;
  std::vector<RowRange> ranges;
  for (const std::int64_t end = position + rows.count; position < end; position += ranges.back().count) {
    const std::int64_t place = position / block_rows;
    const std::int64_t block = place < whole_blocks ? blocks(place) : place;
    const std::int64_t first = (start + block * block_rows + position % block_rows) % count;
    ranges.push_back({first, std::min({block_rows - position % block_rows, end - position, count - first})});
  }
  return ranges;
}

}  // namespace lamina
