#include "prepare/large_part.h"

#include <algorithm>

#include "metrics/two_pass_auc.h"
#include "prepare/part_store.h"
#include "prepare/scoring.h"

namespace lamina {
namespace {

constexpr std::int64_t most_scores = 1 << 22;
/// With no more classes than these, the probabilities take about as much as the rows do.
constexpr std::int64_t few_classes = 16;
constexpr std::int64_t most_rows = 1'000'000;

/// `values` has an equal share for each of `rows`, or is empty.
template <class T> std::vector<T> slice(const std::vector<T>& values, std::int64_t rows, RowRange range) {
  const std::int64_t width = std::ssize(values) / rows;
  return {values.begin() + range.first * width, values.begin() + (range.first + range.count) * width};
}

/// Some rows with only their labels or their truth.
Part targets_of(const Part& part, RowRange range) {
  Samples samples{.count = range.count, .labels = slice(part.samples->labels, part.count(), range)};
  return {std::make_shared<const Samples>(std::move(samples)), slice(part.truth, part.count(), range)};
}

}  // namespace

bool has_many_scores(const Part& part, const Preprocessing& preprocessing) {
  const std::int64_t classes = std::ssize(preprocessing.classes);
  return classes > few_classes && part.count() * classes > most_scores && store_of(part) == nullptr;
}

bool has_many_rows(const Part& part) {
  return part.count() > most_rows && !part.details && !part.excerpt && store_of(part) == nullptr;
}

std::int64_t rows_to_score_at_once(const Preprocessing& preprocessing, std::size_t per_target) {
  const std::size_t outputs =
      preprocessing.classes.size() + preprocessing.targets.size() * std::max<std::size_t>(per_target, 1);
  return rows_in_piece(0, static_cast<std::int64_t>(outputs));
}

Value metrics_in_pieces(const Part& part, std::span<const std::string> per_target, const Preprocessing& preprocessing,
                        const std::function<std::vector<double>(RowRange)>& decoded) {
  const std::size_t classes = preprocessing.classes.size();
  const std::int64_t step = rows_to_score_at_once(preprocessing, per_target.size());
  const bool ranks_twice = has_many_scores(part, preprocessing);
  MetricTally tally(preprocessing, per_target, true);
  TwoPassAuc auc(classes);
  const auto rank = [&](const auto pass, RowRange range, std::span<const double> scores) {
    for (std::int64_t row = 0; row < range.count; ++row)
      (auc.*pass)(part.samples->labels[range.first + row], scores.subspan(row * classes, classes));
  };
  for_each_range(part.count(), step, [&](RowRange range) {
    const std::vector<double> scores = decoded(range);
    tally.add(scores, targets_of(part, range));
    if (ranks_twice) rank(&TwoPassAuc::note, range, scores);
  });
  Value metrics = tally.metrics();
  if (!ranks_twice) return metrics;
  for_each_range(part.count(), step, [&](RowRange range) { rank(&TwoPassAuc::compare, range, decoded(range)); });
  metrics.set("roc_auc", number_or_null(auc.roc_auc()));
  metrics.set("pr_auc", number_or_null(auc.pr_auc(preprocessing.decision.positive)));
  return metrics;
}

Value baseline_in_pieces(const Part& part, const Preprocessing& preprocessing) {
  MetricTally tally(preprocessing, {}, true);
  for_each_range(part.count(), rows_to_score_at_once(preprocessing),
                 [&](RowRange range) { tally.add_baseline(targets_of(part, range)); });
  Value metrics = tally.brief_metrics();
  if (!has_many_scores(part, preprocessing)) return metrics;
  // Every row gets the same probabilities, so all pairs tie.
  std::vector<double> shares(preprocessing.classes.size());
  for (const std::int32_t label : part.samples->labels) shares[label] += 1 / static_cast<double>(part.count());
  const auto occurring = std::ranges::count_if(shares, [](double share) { return share > 0; });
  const std::optional<std::size_t> positive = preprocessing.decision.positive;
  const double pr_auc = positive ? shares[*positive] : 1 / static_cast<double>(occurring);
  metrics.set("roc_auc", occurring > 1 ? Value(0.5) : Value());
  metrics.set("pr_auc", occurring > 1 && pr_auc > 0 ? Value(pr_auc) : Value());
  return metrics;
}

}  // namespace lamina
