#include "engine/rank_share.h"

#include <algorithm>

#include "ranks/ranks.h"

namespace lamina {

RankShare::RankShare(const Job& job, int batch_rows) : ranks(job.ranks), rows(batch_rows), total(batch_rows) {
  if (job.ranks == nullptr) return;
  const auto start_of = [&](std::int64_t rank) { return static_cast<int>(batch_rows * rank / job.ranks->count); };
  const int own_rows = start_of(job.ranks->rank + 1) - start_of(job.ranks->rank);
  is_idle = own_rows == 0;
  first = is_idle ? 0 : start_of(job.ranks->rank);
  rows = std::max(own_rows, 1);
}

template <class S> void RankShare::sum(std::span<S> values) const {
  if (ranks == nullptr) return;
  if (is_idle) std::ranges::fill(values, S(0));
  ranks->sum(values);
}

template void RankShare::sum(std::span<float>) const;
template void RankShare::sum(std::span<double>) const;

int most_rank_rows(const Job& job, int batch_rows) {
  return job.ranks == nullptr ? batch_rows : static_cast<int>(ceil_div(batch_rows, job.ranks->count));
}

TrainedStretch::TrainedStretch(const TensorLayout& layout) {
  for (const TensorPlace& place : layout.places) {
    if (!place.trains) continue;
    if (size == 0) offset = place.offset;
    size = place.offset + place.size - offset;
  }
}

void complete_losses(const Job& job, const Batches& batches, std::int64_t first_step, std::span<double> losses) {
  if (job.ranks == nullptr) return;
  for (std::int64_t i = 0; i < std::ssize(losses); ++i) {
    if (RankShare(job, batches.rows(first_step + i / std::ssize(job.trials))).is_idle) losses[i] = 0;
  }
  job.ranks->sum(losses);
}

}  // namespace lamina
