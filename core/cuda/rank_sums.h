#pragma once

#include "cuda/nccl.h"
#include "cuda/runtime.h"

namespace lamina {

/// Adds up arrays in the ranks' GPUs, in a stream's order: by NCCL, or else by MPI through pinned memory.
class RankSums {
 public:
  /// Every rank makes one at the same point of its work. `element` is f32 or f64.
  RankSums(Ranks& ranks, Element element, const Stream& stream)
      : ranks_(ranks), element_(element), stream_(stream), nccl_(Nccl::between(ranks)) {}

  /// Whether a CUDA graph may record `sum`. Without NCCL it may not, since each sum waits for the stream.
  bool capturable() const { return nccl_.has_value(); }

  /// In place. An idle rank adds zeros.
  void sum(void* values, std::int64_t count, bool is_idle);

 private:
  void sum_on_host(void* values, std::int64_t count);

  Ranks& ranks_;
  Element element_;
  const Stream& stream_;
  std::optional<Nccl> nccl_;
  PinnedMemory staging_;
  std::int64_t staging_bytes_ = 0;
};

}  // namespace lamina
