#include "metrics/ranking.h"

#include <algorithm>
#include <cmath>

#include "base/parallel_sort.h"

namespace lamina {

Ranking::Ranking(std::vector<double> positives)
    : positives_(std::move(positives)),
      reaching_(positives_.size() + 1),
      has_nan_(std::ranges::any_of(positives_, [](double score) { return std::isnan(score); })) {
  if (!has_nan_) parallel_sort(positives_);
}

void Ranking::add_negative(double score, double weight) {
  has_nan_ = has_nan_ || std::isnan(score);
  if (!has_nan_) add_ranked(rank_of(score), weight);
}

void Ranking::add_negatives(std::span<const double> scores, double weight) {
  has_nan_ = has_nan_ || std::ranges::any_of(scores, [](double score) { return std::isnan(score); });
  if (has_nan_) return;
  constexpr std::size_t step = 32 * items_in_task;
  std::vector<Rank> ranks;
  for (; !scores.empty(); scores = scores.subspan(ranks.size())) {
    ranks.resize(std::min(step, scores.size()));
    parallel_for_items(std::ssize(ranks), [&](std::int64_t i) { ranks[i] = rank_of(scores[i]); });
    for (const Rank rank : ranks) add_ranked(rank, weight);
  }
}

Ranking::Rank Ranking::rank_of(double score) const {
  const auto [tied, above] = std::equal_range(positives_.begin(), positives_.end(), score);
  return {static_cast<std::size_t>(tied - positives_.begin()), static_cast<std::size_t>(above - positives_.begin())};
}

void Ranking::add_ranked(Rank rank, double weight) {
  const auto tied = static_cast<double>(rank.reached - rank.below);
  wins_ += weight * (static_cast<double>(positives_.size() - rank.reached) + tied / 2);
  reaching_[rank.reached] += weight;
  negatives_ += weight;
}

double Ranking::roc_auc() const {
  return has_nan_ ? NAN : wins_ / (static_cast<double>(positives_.size()) * negatives_);
}

double Ranking::pr_auc(double weight_of_positives) const {
  if (has_nan_ || positives_.empty() || negatives_ == 0) return NAN;
  double sum = 0, false_alarms = 0, tied = 0;
  for (std::size_t i = positives_.size(); i-- > 0;) {
    false_alarms += reaching_[i + 1];
    ++tied;
    if (i > 0 && positives_[i - 1] == positives_[i]) continue;
    const double hits = weight_of_positives * static_cast<double>(positives_.size() - i);
    sum += tied * hits / (hits + false_alarms);
    tied = 0;
  }
  return sum / static_cast<double>(positives_.size());
}

}  // namespace lamina
