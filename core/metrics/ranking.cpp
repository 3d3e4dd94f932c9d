#include "metrics/ranking.h"

#include <algorithm>
#include <cmath>

namespace lamina {

Ranking::Ranking(std::vector<double> positives)
    : positives_(std::move(positives)),
      reaching_(positives_.size() + 1),
      has_nan_(std::ranges::any_of(positives_, [](double score) { return std::isnan(score); })) {
  if (!has_nan_) std::ranges::sort(positives_);
}

void Ranking::add_negative(double score, double weight) {
  has_nan_ = has_nan_ || std::isnan(score);
  if (has_nan_) return;
  const auto [tied, above] = std::equal_range(positives_.begin(), positives_.end(), score);
  wins_ += weight * (static_cast<double>(positives_.end() - above) + static_cast<double>(above - tied) / 2);
  reaching_[above - positives_.begin()] += weight;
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
