#pragma once

// Data-parallel training. Every rank knows the whole batch and so its loss's scale, takes some of its rows, and adds up
// its gradients with the others'.

#include <span>

#include "engine/common.h"

namespace lamina {

/// The rows of a batch that this rank computes on. Without ranks they are all of them.
struct RankShare {
  RankShare(const Job& job, int batch_rows);

  /// Replaces values in the host's memory by their sums over the ranks.
  template <class S> void sum(std::span<S> values) const;

  Ranks* ranks;
  int first = 0;
  int rows = 0;
  int total = 0;
  /// Where a batch has fewer rows than there are ranks, those left over repeat its first row and add zeros to every
  /// sum. So no kernel and no plugin meets an empty batch.
  bool is_idle = false;
};

/// The most rows that any rank takes of a batch of up to `batch_rows`.
int most_rank_rows(const Job& job, int batch_rows);

/// The smallest contiguous range of a trial's flat gradients that covers every trained tensor.
struct TrainedStretch {
  explicit TrainedStretch(const TensorLayout& layout);

  std::int64_t offset = 0;
  std::int64_t size = 0;
};

/// Turns this rank's parts of the losses ([step][trial]) into the whole batches' losses.
void complete_losses(const Job& job, const Batches& batches, std::int64_t first_step, std::span<double> losses);

}  // namespace lamina
