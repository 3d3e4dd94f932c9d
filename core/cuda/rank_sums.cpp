#include "cuda/rank_sums.h"

namespace lamina {

void RankSums::sum(void* values, std::int64_t count, bool is_idle) {
  if (count == 0) return;
  if (is_idle) check(cudaMemsetAsync(values, 0, count * size_of(element_), stream_), "clear memory");
  nccl_ ? nccl_->sum(values, count, element_, stream_) : sum_on_host(values, count);
}

void RankSums::sum_on_host(void* values, std::int64_t count) {
  const std::int64_t bytes = count * size_of(element_);
  if (bytes > staging_bytes_) {
    // The last sum may still be on its way back.
    stream_.wait();
    staging_ = allocate_pinned(bytes);
    staging_bytes_ = bytes;
  }
  check(cudaMemcpyAsync(staging_.get(), values, bytes, cudaMemcpyDeviceToHost, stream_), "return results");
  stream_.wait();
  if (element_ == Element::f64) {
    ranks_.sum(std::span(static_cast<double*>(staging_.get()), count));
  } else {
    ranks_.sum(std::span(static_cast<float*>(staging_.get()), count));
  }
  check(cudaMemcpyAsync(values, staging_.get(), bytes, cudaMemcpyHostToDevice, stream_), "receive data");
}

}  // namespace lamina
