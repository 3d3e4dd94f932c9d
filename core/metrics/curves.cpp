#include "metrics/curves.h"

#include <algorithm>
#include <cmath>

#include "base/parallel_sort.h"

namespace lamina {

ThresholdCurves::ThresholdCurves(std::span<const double> probabilities, std::span<const std::int32_t> labels,
                                 std::size_t positive) {
  const std::size_t classes = probabilities.size() / labels.size();
  rows_ = reserved_vector<Row>(labels.size());
  for (const std::int32_t label : labels) {
    rows_.push_back({probabilities[rows_.size() * classes + positive], static_cast<std::size_t>(label) == positive});
    positives_ += rows_.back().is_positive ? 1 : 0;
  }
  parallel_sort(rows_, [](const Row& a, const Row& b) { return a.score < b.score; });
}

std::vector<ThresholdCurves::Cut> ThresholdCurves::cuts() const {
  const double negatives = static_cast<double>(rows_.size()) - positives_;
  std::vector<Cut> cuts;
  cuts.reserve(rows_.size());
  double hits = 0, false_alarms = 0;
  for (std::size_t i = rows_.size(); i-- > 0;) {
    ++(rows_[i].is_positive ? hits : false_alarms);
    if (i > 0 && rows_[i - 1].score == rows_[i].score) continue;
    cuts.push_back({rows_[i].score, hits / positives_, hits / (hits + false_alarms), false_alarms / negatives});
  }
  return cuts;
}

std::vector<ThresholdCurves::Bin> ThresholdCurves::bins(int count) const {
  std::vector<Bin> bins;
  std::size_t next = 0;
  for (int bin = 1; bin <= count; ++bin) {
    const double highest = rows_[(rows_.size() - 1) * bin / count].score;
    double rows = 0, scores = 0, positives = 0;
    for (; next < rows_.size() && rows_[next].score <= highest; ++next, ++rows) {
      scores += rows_[next].score;
      positives += rows_[next].is_positive ? 1 : 0;
    }
    if (rows > 0) bins.push_back({scores / rows, positives / rows});
  }
  return bins;
}

double ThresholdCurves::best_threshold(std::string_view metric) const {
  const double share = metric == "accuracy" ? positives_ / static_cast<double>(rows_.size()) : 0.5;
  const auto merit = [&](const Cut& cut) {
    if (metric != "f1") return share * cut.recall + (1 - share) * (1 - cut.false_positive_rate);
    return cut.recall == 0 ? 0 : 2 * cut.precision * cut.recall / (cut.precision + cut.recall);
  };
  std::vector<Cut> all = cuts();
  // Saying "positive" for no row can be the most accurate.
  if (all.front().threshold < 1) all.insert(all.begin(), {1, 0, 0, 0});
  const auto best = std::ranges::max_element(all, {}, merit);
  const double below = best + 1 == all.end() ? 0 : best[1].threshold;
  return std::max((best->threshold + below) / 2, std::min(std::nextafter(below, 1), best->threshold));
}

}  // namespace lamina
