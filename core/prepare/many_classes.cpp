#include "prepare/many_classes.h"

#include <algorithm>

#include "metrics/two_pass_auc.h"
#include "prepare/part_store.h"
#include "prepare/scoring.h"

namespace lamina {
namespace {

constexpr std::int64_t most_scores = 1 << 22;
/// With no more classes than these, the probabilities take about as much as the rows do.
constexpr std::int64_t few_classes = 16;

/// Calls `visit(range, piece)`, where the piece has only the labels of its rows.
template <class Visit> void for_each_piece(const Part& part, const Preprocessing& preprocessing, const Visit& visit) {
  for_each_range(part.count(), rows_in_piece(0, std::ssize(preprocessing.classes)), [&](RowRange range) {
    const auto first = part.samples->labels.begin() + range.first;
    visit(range,
          Part{std::make_shared<const Samples>(Samples{.count = range.count, .labels = {first, first + range.count}})});
  });
}

}  // namespace

bool has_many_scores(const Part& part, const Preprocessing& preprocessing) {
  const std::int64_t classes = std::ssize(preprocessing.classes);
  return classes > few_classes && part.count() * classes > most_scores && store_of(part) == nullptr;
}

Value metrics_in_pieces(const Part& part, const Preprocessing& preprocessing,
                        const std::function<std::vector<double>(RowRange)>& probabilities) {
  const std::size_t classes = preprocessing.classes.size();
  MetricTally tally(preprocessing, {}, true);
  TwoPassAuc auc(classes);
  for (const auto pass : {&TwoPassAuc::note, &TwoPassAuc::compare}) {
    for_each_piece(part, preprocessing, [&](RowRange range, const Part& piece) {
      const std::vector<double> scores = probabilities(range);
      if (pass == &TwoPassAuc::note) tally.add(scores, piece);
      for (std::int64_t row = 0; row < range.count; ++row)
        (auc.*pass)(piece.samples->labels[row], std::span(scores).subspan(row * classes, classes));
    });
  }
  Value metrics = tally.metrics();
  metrics.set("roc_auc", number_or_null(auc.roc_auc()));
  metrics.set("pr_auc", number_or_null(auc.pr_auc(preprocessing.decision.positive)));
  return metrics;
}

Value baseline_in_pieces(const Part& part, const Preprocessing& preprocessing) {
  MetricTally tally(preprocessing, {}, true);
  for_each_piece(part, preprocessing, [&](RowRange, const Part& piece) { tally.add_baseline(piece); });
  Value metrics = tally.brief_metrics();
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
