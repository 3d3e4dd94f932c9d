#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/chunk_order.h"

namespace lamina {

/// Reads the chunks after the one in use on background threads, and goes on past the end of an epoch.
class ChunkFeed {
 public:
  /// Each of `slots` has room for `order.most_rows()`. They and the store must outlive the feed.
  ChunkFeed(const SampleStore& store, const ChunkOrder& order, const std::vector<SampleBuffers>& slots);
  ~ChunkFeed();

  /// Waits for a chunk and returns its slot, which stays as it is until a call for another chunk. Any chunk may be
  /// asked for, but the next one is ready soonest. A failure to read it is thrown here.
  std::size_t take(std::int64_t chunk);

 private:
  struct Slot {
    SampleBuffers buffers;
    std::int64_t rows_read = 0;
    std::exception_ptr failure = {};
  };

  void serve();
  std::size_t slot_of(std::int64_t chunk) const { return chunk % slots_.size(); }
  bool is_read(std::int64_t chunk) const { return slots_[slot_of(chunk)].rows_read == order_.rows(chunk); }
  bool has_work() const { return in_use_ && next_chunk_ < *in_use_ + std::ssize(slots_); }

  const SampleStore& store_;
  ChunkOrder order_;
  std::vector<Slot> slots_;
  std::mutex mutex_;
  std::condition_variable work_came_, work_ended_;
  /// The chunk that the caller holds. While there is none, the threads start no new reads.
  std::optional<std::int64_t> in_use_;
  /// The first row that no thread has started on.
  std::int64_t next_chunk_ = 0;
  std::int64_t next_row_ = 0;
  int busy_threads_ = 0;
  bool is_ending_ = false;
  std::vector<std::jthread> threads_;
};

/// Samples in the host's memory, a chunk at a time. Those that are not streamed are the one chunk of each epoch.
class HostChunks {
 public:
  HostChunks(std::shared_ptr<const Samples> samples, std::int64_t batch_size, bool shuffle);
  /// Gives the samples unshuffled.
  explicit HostChunks(std::shared_ptr<const Samples> samples) : HostChunks(std::move(samples), 1, false) {}

  static std::int64_t bytes_needed(const Samples& samples, std::int64_t batch_size);

  const Samples& whole() const { return *samples_; }
  const ChunkOrder& order() const { return order_; }
  /// The result is valid until the next call.
  const Samples& take(std::int64_t chunk);

  /// Visits each chunk of the next epoch.
  void for_each(const std::function<void(const Samples&)>& visit);

 private:
  std::shared_ptr<const Samples> samples_;
  ChunkOrder order_;
  std::vector<SampleBlock> blocks_;
  std::optional<ChunkFeed> feed_;
  std::int64_t next_chunk_ = 0;
};

}  // namespace lamina
