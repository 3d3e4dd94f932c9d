#include "metrics/two_pass_auc.h"

#include "metrics/metrics.h"

namespace lamina {

void TwoPassAuc::note(std::size_t label, std::span<const double> probabilities) {
  positives_[label].push_back(probabilities[label]);
}

void TwoPassAuc::compare(std::size_t label, std::span<const double> probabilities) {
  while (rankings_.size() < positives_.size()) rankings_.emplace_back(std::move(positives_[rankings_.size()]));
  for (std::size_t other = 0; other < rankings_.size(); ++other) {
    if (other != label) rankings_[other].add_negative(probabilities[other]);
  }
}

double TwoPassAuc::roc_auc() const {
  std::vector<double> each;
  for (const Ranking& ranking : rankings_) each.push_back(ranking.roc_auc());
  return mean_of_defined(each);
}

double TwoPassAuc::pr_auc(std::optional<std::size_t> positive) const {
  if (positive) return rankings_[*positive].pr_auc();
  std::vector<double> each;
  for (const Ranking& ranking : rankings_) each.push_back(ranking.pr_auc());
  return mean_of_defined(each);
}

}  // namespace lamina
