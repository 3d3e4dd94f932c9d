#pragma once

#include <algorithm>
#include <span>

#include "base/parallel.h"
#include "engine/common.h"

namespace lamina {

/// One trial's arrays, which lie as the layout says.
template <class S> struct UpdateArrays {
  S* gradients;
  S* weights;
  /// The optimizer's.
  std::span<S* const> state;
  /// Null where the trial keeps no moving average.
  S* average;
};

/// Has each thread call `work(first, last)` for its stretch of a trial's flat arrays. The stretches are the same in
/// every call, so that they tend to stay in one core's cache.
template <class Work> void share_weights(const TensorLayout& layout, const Work& work) {
  constexpr std::int64_t min_thread_weights = 1 << 13;
  const std::int64_t threads = std::min<std::int64_t>(ceil_div(layout.size, min_thread_weights), free_threads());
  const auto edge = [&](std::int64_t thread) {
    return std::min(round_up(layout.size * thread / threads, 64), layout.size);
  };
  parallel_for(threads, [&](std::int64_t thread) { work(edge(thread), edge(thread + 1)); });
}

/// Updates one trial's trained tensors, once it has added up the gradients of those that are shared. It overwrites
/// the gradients.
template <class S>
void cpu_update(const Job& job, const Trial& trial, const TensorLayout& layout, Rates rates, std::int64_t step,
                const UpdateArrays<S>& arrays);

}  // namespace lamina
