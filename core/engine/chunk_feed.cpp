#include "engine/chunk_feed.h"

#include <algorithm>

#include "base/context.h"
#include "base/parallel.h"
#include "base/stopwatch.h"

namespace lamina {
namespace {

/// A thread reads only this much at a time, so that all threads work on the chunk that is needed first.
constexpr std::int64_t task_bytes = 1 << 20;
constexpr int host_slots = 2;

/// A disk needs several requests at once even where cores are few, and the thread that trains needs a core.
int reader_count() { return std::clamp(thread_count() - 2, 4, 16); }

}  // namespace

ChunkFeed::ChunkFeed(const SampleStore& store, const ChunkOrder& order, const std::vector<SampleBuffers>& slots)
    : store_(store), order_(order) {
  for (const SampleBuffers& buffers : slots) slots_.push_back({buffers});
}

ChunkFeed::~ChunkFeed() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  work_came_.notify_all();
}

std::size_t ChunkFeed::take(std::int64_t chunk) {
  const Stopwatch clock;
  std::unique_lock lock(mutex_);
  while (std::ssize(threads_) < reader_count()) threads_.emplace_back(in_this_context([this] { serve(); }));
  if (in_use_ && chunk == *in_use_ + 1) {
    slots_[slot_of(*in_use_)] = {slots_[slot_of(*in_use_)].buffers};
  } else if (in_use_ != chunk) {
    in_use_.reset();
    work_ended_.wait(lock, [&] { return busy_threads_ == 0; });
    for (Slot& slot : slots_) slot = {slot.buffers};
    next_chunk_ = chunk;
    next_row_ = 0;
  }
  in_use_ = chunk;
  work_came_.notify_all();
  work_ended_.wait(lock, [&] { return is_read(chunk); });
  store_.traffic.waiting_seconds += clock.seconds();
  if (const std::exception_ptr failure = slots_[slot_of(chunk)].failure) std::rethrow_exception(failure);
  return slot_of(chunk);
}

void ChunkFeed::serve() {
  const std::int64_t task_rows = ceil_div(task_bytes, store_.form.row_bytes());
  SampleReader read;
  std::unique_lock lock(mutex_);
  for (;;) {
    work_came_.wait(lock, [&] { return is_ending_ || has_work(); });
    if (is_ending_) return;
    const std::int64_t chunk = next_chunk_;
    const RowRange rows{next_row_, std::min(task_rows, order_.rows(chunk) - next_row_)};
    next_row_ = (next_row_ + rows.count) % order_.rows(chunk);
    if (next_row_ == 0) ++next_chunk_;
    Slot& slot = slots_[slot_of(chunk)];
    const SampleBuffers buffers = store_.form.from_row(slot.buffers, rows.first);
    ++busy_threads_;
    lock.unlock();

    const Stopwatch clock;
    std::exception_ptr failure;
    try {
      if (!read) read = store_.open();
      read(order_.samples_of(chunk, rows), buffers);
    } catch (...) {
      failure = std::current_exception();
    }
    store_.traffic.reading_seconds += clock.seconds();
    store_.traffic.bytes += static_cast<double>(rows.count * store_.form.row_bytes());

    lock.lock();
    if (failure) slot.failure = failure;
    slot.rows_read += rows.count;
    if (--busy_threads_ == 0 || is_read(chunk)) work_ended_.notify_all();
  }
}

HostChunks::HostChunks(std::shared_ptr<const Samples> samples, std::int64_t batch_size, bool shuffle)
    : samples_(std::move(samples)), order_(*samples_, batch_size, shuffle) {
  if (!samples_->store) return;
  std::vector<SampleBuffers> slots(host_slots);
  for (SampleBuffers& slot : slots) slot = blocks_.emplace_back(samples_->store->form, order_.most_rows()).buffers;
  feed_.emplace(*samples_->store, order_, slots);
}

std::int64_t HostChunks::bytes_needed(const Samples& samples, std::int64_t batch_size) {
  if (!samples.store) return 0;
  return host_slots * ChunkOrder(samples, batch_size, false).most_rows() * samples.store->form.row_bytes();
}

const Samples& HostChunks::take(std::int64_t chunk) {
  if (!feed_) return *samples_;
  Samples& samples = blocks_[feed_->take(chunk)].samples;
  samples.count = order_.rows(chunk);
  return samples;
}

void HostChunks::for_each(const std::function<void(const Samples&)>& visit) {
  for (std::int64_t i = 0; i < order_.per_epoch(); ++i) visit(take(next_chunk_ + i));
  next_chunk_ += order_.per_epoch();
}

}  // namespace lamina
