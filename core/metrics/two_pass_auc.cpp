#include "metrics/two_pass_auc.h"

#include <algorithm>
#include <cmath>

#include "metrics/metrics.h"

namespace lamina {

void TwoPassAuc::note(std::size_t label, std::span<const double> probabilities) {
  has_nan_ = has_nan_ || std::ranges::any_of(probabilities, [](double score) { return std::isnan(score); });
  positives_[label].push_back(probabilities[label]);
}

void TwoPassAuc::compare(std::size_t label, std::span<const double> probabilities) {
  if (has_nan_) return;
  if (compared_++ == 0) std::ranges::for_each(positives_, std::ranges::sort);
  for (std::size_t other = 0; other < positives_.size(); ++other) {
    if (other == label) continue;
    const auto [tied, above] =
        std::equal_range(positives_[other].begin(), positives_[other].end(), probabilities[other]);
    wins_[other] += static_cast<double>(positives_[other].end() - above) + static_cast<double>(above - tied) / 2;
  }
}

double TwoPassAuc::mean() const {
  if (has_nan_) return NAN;
  std::vector<double> each;
  for (std::size_t label = 0; label < positives_.size(); ++label) {
    const auto own = static_cast<double>(positives_[label].size());
    each.push_back(wins_[label] / (own * (static_cast<double>(compared_) - own)));
  }
  return mean_of_defined(each);
}

}  // namespace lamina
