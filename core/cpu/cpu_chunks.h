#pragma once

#include "base/sparse_samples.h"
#include "engine/chunk_feed.h"

namespace lamina {

/// What `HostChunks` gives, but the chunks of sparse samples stay sparse.
class CpuChunks {
 public:
  CpuChunks(std::shared_ptr<const Samples> samples, std::int64_t batch_size, bool shuffle)
      : whole_(std::move(samples)), order_(*whole_, batch_size, shuffle) {
    if (held_sparsely(*whole_) == nullptr) dense_.emplace(whole_, batch_size, shuffle);
  }

  static std::int64_t bytes_needed(const Samples& samples, std::int64_t batch_size) {
    return held_sparsely(samples) != nullptr ? 0 : HostChunks::bytes_needed(samples, batch_size);
  }

  const Samples& whole() const { return *whole_; }
  const ChunkOrder& order() const { return order_; }

  /// Valid until the next call.
  const Samples& take(std::int64_t chunk) {
    if (dense_) return dense_->take(chunk);
    return sparse_ = sparse_copy(*held_sparsely(*whole_), order_.samples_of(chunk, {0, order_.rows(chunk)}));
  }

  /// All samples, in as few parts as they allow.
  void for_each(const std::function<void(const Samples&)>& visit) {
    dense_ ? dense_->for_each(visit) : visit(*held_sparsely(*whole_));
  }

 private:
  std::shared_ptr<const Samples> whole_;
  ChunkOrder order_;
  std::optional<HostChunks> dense_;
  Samples sparse_;
};

}  // namespace lamina
