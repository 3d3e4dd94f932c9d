#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "metrics/curves.h"
#include "report/chart.h"
#include "report/report.h"
#include "report/tables.h"
#include "table/text.h"

namespace lamina {
namespace {

constexpr int calibration_bins = 10;

/// The two curves, each with a ring at the model's own threshold.
Html ranking_charts(const ThresholdCurves& curves, double threshold, double share) {
  Series roc{"model", Series::Mark::line, 0, {{0, 0}}}, precision{"model"};
  const std::string name = "threshold " + number_text(threshold);
  Series on_roc{name, Series::Mark::ring, 2}, on_precision = on_roc;
  double recall = 0;
  for (const ThresholdCurves::Cut& cut : curves.cuts()) {
    roc.points.push_back({cut.false_positive_rate, cut.recall});
    // These are the steps whose area `pr_auc` is.
    if (cut.recall > recall)
      precision.points.insert(precision.points.end(), {{recall, cut.precision}, {cut.recall, cut.precision}});
    recall = cut.recall;
    if (cut.threshold < threshold) continue;
    on_roc.points = {roc.points.back()};
    on_precision.points = {{cut.recall, cut.precision}};
  }
  return chart({"recall"}, {"precision"},
               {precision, {"chance", Series::Mark::dashes, Series::grey, {{0, share}, {1, share}}}, on_precision}) +
         chart({"false positive rate"}, {"recall"},
               {roc, {"chance", Series::Mark::dashes, Series::grey, {{0, 0}, {1, 1}}}, on_roc});
}

Html calibration_chart(const ThresholdCurves& curves, const std::string& label) {
  Series line{"model"};
  double highest = 0;
  for (const ThresholdCurves::Bin& bin : curves.bins(calibration_bins)) {
    line.points.push_back({bin.mean_score, bin.share_positive});
    highest = std::max({highest, bin.mean_score, bin.share_positive});
  }
  return chart({"predicted probability"}, {label},
               {line,
                {"", Series::Mark::dots, 0, line.points},
                {"calibrated", Series::Mark::dashes, Series::grey, {{0, 0}, {highest, highest}}}});
}

/// Without a positive class, each row is scored by the probability of its prediction, and by whether that is right.
ThresholdCurves confidence_curves(std::span<const double> probabilities, std::span<const std::int32_t> labels) {
  const std::size_t classes = probabilities.size() / labels.size();
  std::vector<double> confidence;
  std::vector<std::int32_t> is_wrong;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    const std::size_t choice = DecisionRule().choose(probabilities.subspan(row * classes, classes));
    confidence.push_back(probabilities[row * classes + choice]);
    is_wrong.push_back(choice == static_cast<std::size_t>(labels[row]) ? 0 : 1);
  }
  return {confidence, is_wrong, 0};
}

}  // namespace

Html probabilities_section(const Results& results, const Dataset& data) {
  const Preprocessing& preprocessing = data.preprocessing;
  const std::vector<double>& outputs = results.outputs;
  if (preprocessing.classes.empty() || outputs.empty() || !std::isfinite(std::reduce(outputs.begin(), outputs.end())))
    return {};
  const std::string part = headline_part(results.summary);
  const std::vector<std::int32_t>& labels = part_named(data, part).scored().samples->labels;
  const std::string title = fmt::format("Probabilities for the {} rows", part);
  const std::optional<std::size_t> positive = preprocessing.positive_class();
  if (!positive) {
    return section(title, figures(calibration_chart(confidence_curves(outputs, labels), "share that is right")) +
                              note("Each dot is a tenth of the rows, by the probability of their predicted class."));
  }
  const ThresholdCurves curves(outputs, labels, *positive);
  if (!curves.has_both_kinds()) return {};
  const std::string name = tables::in_quotes(preprocessing.classes[*positive]);
  const double share =
      static_cast<double>(std::ranges::count(labels, std::int64_t(*positive))) / static_cast<double>(labels.size());
  // Among more than two classes, the most probable one is chosen at no one threshold.
  const double threshold =
      preprocessing.decision.threshold.value_or(preprocessing.classes.size() == 2 ? 0.5 : HUGE_VAL);
  return section(title,
                 figures(ranking_charts(curves, threshold, share) + calibration_chart(curves, "actual share")) +
                     note(fmt::format("These are the precision-recall, ROC and calibration curves of the class {}. "
                                      "In the last, each dot is a tenth of the rows.",
                                      name)));
}

}  // namespace lamina
