#include "train/decisions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/log.h"
#include "base/options.h"
#include "metrics/curves.h"
#include "prepare/large_part.h"
#include "prepare/part_store.h"
#include "prepare/target_groups.h"
#include "table/text.h"

namespace lamina {
namespace {

constexpr double large_majority = 0.75;
constexpr std::int64_t few_to_tune_on = 20;

/// Null for text that names none. `validation.f1` is taken too, as `sweep.metric` spells it so.
const char* tuned_metric(const Value& threshold) {
  for (const char* metric : ThresholdCurves::tunable_metrics) {
    if (same_name(threshold.text(), metric) || threshold.text() == std::string("validation.") + metric) return metric;
  }
  return nullptr;
}

void check_threshold(const Value& threshold, const Dataset& data) {
  if (threshold.is_null()) return;
  const Preprocessing& preprocessing = data.preprocessing;
  const bool is_share = threshold.is_number() && threshold.number() > 0 && threshold.number() < 1;
  if (!is_share && !(threshold.is_text() && tuned_metric(threshold) != nullptr)) {
    throw InputError(threshold.location,
                     fmt::format("'threshold' must be a probability above 0 and below 1, or the metric to tune it for, "
                                 "which is f1, balanced_accuracy or accuracy. It is {}.",
                                 threshold.describe()));
  }
  const std::optional<std::size_t> positive = preprocessing.positive_class();
  if (!positive) {
    throw InputError(threshold.location, preprocessing.classes.empty()
                                             ? "'threshold' needs one target of classes."
                                             : "With more than two classes, 'threshold' needs data.positive.");
  }
  if (is_share) return;
  const Part& held_out = data.validation.scored();
  const auto found = held_out.count() == 0 ? 0 : std::ranges::count(held_out.samples->labels, std::int64_t(*positive));
  if (found > 0 && found < held_out.count()) return;
  throw InputError(
      threshold.location,
      fmt::format("Tuning the threshold needs validation rows with and without the class {}, and it has {} "
                  "of the {}. Hold out more rows with data.validation, or give a number.",
                  tables::in_quotes(preprocessing.classes[*positive]), found, held_out.count()));
}

}  // namespace

void check_decisions(const Value& config, const Dataset& data) {
  const Value& calibrate = config.at("calibrate");
  if (calibrate == true && (data.preprocessing.task != Task::classification || data.validation.count() == 0))
    throw InputError(calibrate.location, "'calibrate' needs a target of classes, one loss, and validation rows.");
  check_threshold(config.at("threshold"), data);
}

bool tunes_threshold(const Value& config) { return config.at("threshold").is_text(); }

std::optional<double> fit_threshold(const Value& config, std::span<const double> probabilities, const Part& held_out,
                                    const Preprocessing& preprocessing) {
  const Value& threshold = config.at("threshold");
  if (!tunes_threshold(config)) return threshold.is_null() ? std::nullopt : std::optional(threshold.number());
  // A fit that has diverged is scored too, and its scores have no order.
  if (!std::isfinite(std::reduce(probabilities.begin(), probabilities.end()))) return std::nullopt;
  return ThresholdCurves(probabilities, held_out.samples->labels, preprocessing.positive_class().value())
      .best_threshold(tuned_metric(threshold));
}

void fit_decisions(Device& device, const Recipe& recipe, const Weights& weights, const Part& validation,
                   Preprocessing& preprocessing) {
  const Part& held_out = validation.scored();
  const bool calibrates = recipe.config.at("calibrate") == true;
  const bool tunes = tunes_threshold(recipe.config);
  std::vector<double> probabilities;
  if (calibrates || tunes) {
    const std::size_t classes = preprocessing.classes.size();
    const std::span labels(held_out.samples->labels);
    Evaluator evaluator(device, recipe.job, {&weights, 1});
    CalibrationRows kept(labels.size(), classes);
    std::vector<double> losses(labels.size());
    for_each_range(held_out.count(), rows_to_score_at_once(preprocessing), [&](RowRange rows) {
      const std::vector<double> piece = evaluator.decoded_rows(0, *held_out.samples, rows, preprocessing, losses);
      kept.add(piece, labels.subspan(rows.first, rows.count));
      if (tunes) probabilities.insert(probabilities.end(), piece.begin(), piece.end());
    });
    if (calibrates) preprocessing.calibration = kept.fit();
    for (std::size_t first = 0; calibrates && first < probabilities.size(); first += classes)
      preprocessing.calibration.apply(std::span(probabilities).subspan(first, classes));
  }
  preprocessing.decision.threshold = fit_threshold(recipe.config, probabilities, held_out, preprocessing);
}

std::vector<Value> decided_metrics(Device& device, std::span<const Recipe> recipes, std::span<const Weights> weights,
                                   const Dataset& data, const Part& part) {
  const auto has_threshold = [](const Recipe& recipe) { return !recipe.config.at("threshold").is_null(); };
  if (std::ranges::none_of(recipes, has_threshold))
    return Evaluator(device, joint_job(recipes), weights).metrics(part, data.preprocessing);
  std::vector<Value> metrics;
  for (std::size_t i = 0; i < recipes.size(); ++i) {
    Preprocessing own = data.preprocessing;
    if (has_threshold(recipes[i])) fit_decisions(device, recipes[i], weights[i], data.validation, own);
    metrics.push_back(std::move(Evaluator(device, recipes[i].job, weights.subspan(i, 1)).metrics(part, own).front()));
  }
  return metrics;
}

void add_decision(Value& summary, const Preprocessing& preprocessing) {
  const std::optional<std::size_t> positive = preprocessing.positive_class();
  if (!positive) return;
  const std::optional<double> threshold = preprocessing.decision.threshold;
  summary.set("positive", preprocessing.classes[*positive]);
  summary.set("threshold", threshold ? Value(*threshold) : Value());
}

std::string common_positive_warning(const Preprocessing& preprocessing) {
  const std::vector<std::int64_t>& counts = preprocessing.class_counts;
  if (counts.size() != 2 || preprocessing.decision.positive) return "";
  const double share = static_cast<double>(counts[1]) / static_cast<double>(counts[0] + counts[1]);
  if (!(share >= large_majority)) return "";
  return fmt::format(
      "The positive class is {}, which is {:.1f}% of the training rows, so f1, precision, recall and pr_auc "
      "are high for any model. To score the rare class, train with data.positive: {}.",
      tables::in_quotes(preprocessing.classes[1]), 100 * share, tables::printable(preprocessing.classes[0]));
}

void warn_of_few_to_tune_on(const Value& config, const Part& held_out, const Preprocessing& preprocessing) {
  if (!tunes_threshold(config)) return;
  const std::size_t positive = preprocessing.positive_class().value();
  const std::int64_t found = std::ranges::count(held_out.samples->labels, static_cast<std::int32_t>(positive));
  if (std::min(found, held_out.count() - found) >= few_to_tune_on) return;
  warn(fmt::format(
      "The threshold is tuned on {} of the class {} and {} others, so it is much a matter of chance, and the "
      "validation figures flatter it. Hold out more rows, or give a number.",
      tables::counted(found, "row"), tables::in_quotes(preprocessing.classes[positive]), held_out.count() - found));
}

void tell_of_outputs(const Recipe& recipe, const Preprocessing& preprocessing) {
  if (const std::vector<std::string>& names = recipe.model().outputs_per_target;
      has_unknown_outputs(names) && recipe.model().output_units.empty()) {
    const bool is_scaled =
        std::ranges::any_of(preprocessing.targets, [](const Target& target) { return target.scaler.apply(1) != 1; });
    warn(fmt::format(
        "The loss has outputs that are not quantiles. Every metric but the loss takes {} for the prediction.{}",
        tables::in_quotes(names[central_output(names)]),
        is_scaled ? " Each output is also unscaled as if it were the target, which is wrong for a variance or a "
                    "logit. Declare the outputs with next_output, or set data.normalize_target to None."
                  : ""));
  }
  if (const std::string text = common_positive_warning(preprocessing); !text.empty()) warn(text);
  for (const TargetGroup& group : preprocessing.groups) {
    if (const std::string text = common_positive_warning(alone(preprocessing, group)); !text.empty())
      warn(fmt::format("Target {}: {}", tables::in_quotes(preprocessing.targets[group.first].name), text));
  }
  const auto weighs_classes = [](const Head& head) {
    return std::ranges::adjacent_find(head.class_weights, std::not_equal_to()) != head.class_weights.end();
  };
  if (std::ranges::none_of(recipe.model().heads, weighs_classes) || recipe.config.at("calibrate") == true) return;
  notice(
      "Class weights shift the probabilities toward the heavier classes, so they are no longer chances. "
      "calibrate: true shifts them back, and a threshold decides for a rare class without any weights.");
}

}  // namespace lamina
