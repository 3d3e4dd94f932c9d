#include "report/summary.h"

#include <fmt/core.h>

#include "audio/sound_kind.h"
#include "base/version.h"
#include "prepare/large_part.h"
#include "prepare/scoring.h"
#include "report/tables.h"
#include "series/scores.h"
#include "train/decisions.h"
#include "train/resume.h"

namespace lamina {
namespace {

/// Names the input SNR at which cleaning loses the most, if that is enough to hear.
std::string harm_to_sound(const Value& metrics, const Value& unprocessed) {
  const Value* levels = metrics.find("by_snr");
  std::string warning;
  double worst_loss_db = 1;
  for (std::size_t i = 0; levels != nullptr && i < levels->items().size(); ++i) {
    const Value &after = levels->items()[i], &before = unprocessed.at("by_snr").items()[i];
    const double from = before.at("segmental_snr").number(), to = after.at("segmental_snr").number();
    if (!(from - to > worst_loss_db)) continue;
    worst_loss_db = from - to;
    warning = fmt::format(
        "The model makes some speech worse: at an input SNR of {} dB, the segmental SNR falls from {:.1f} to {:.1f} "
        "dB. "
        "A model that learns gains, as that of configs/speech_small.yaml does, usually does better.",
        after.at("snr").number(), from, to);
  }
  return warning;
}

void add_closed_loop(Results& results, Evaluator& evaluator, const Model& model, const Dataset& data) {
  const series::Forecaster forecaster = forecaster_of(evaluator, data.preprocessing);
  const std::string part = headline_part(results.summary);
  series::Backtest loop = series::score_closed_loop(forecaster, model.outputs_per_target, part_named(data, part),
                                                    series::ErrorProfile(forecaster, model.outputs_per_target, data));
  results.summary.find(part)->set("closed_loop", std::move(loop.metrics));
  results.forecasts = std::move(loop.examples);
}

}  // namespace

Results summarise(Device& device, const Recipe& recipe, const Dataset& data, const TrialProgress& progress,
                  const Weights& weights) {
  Results results{Value::map({
      {"format_version", summary_version},
      {"lamina_version", version},
      {"device", device.id()},
      {"device_description", device.description()},
      {"precision", precision_name(recipe.job.precision)},
      {"path", device.explain(recipe.job, *data.train.samples, data.validation.samples.get()).path},
      {"parameters", recipe.model().parameter_count()},
      {"epochs", progress.epochs()},
      {"steps", progress.steps},
      {"best_epoch", progress.saved_epoch()},
      {"stopped_early", progress.status == TrialStatus::stopped_early},
      {"rows", row_counts(data)},
  })};
  add_decision(results.summary, data.preprocessing);
  Evaluator evaluator(device, recipe.job, std::span(&weights, 1));
  Value baseline = Value::map();
  for (const char* name : part_names) {
    const Part& part = part_named(data, name);
    results.summary.set(name, {});
    baseline.set(name, {});
    if (part.count() == 0) continue;
    // The report draws the outputs of the last part, so only the training rows before it can do without them.
    const bool is_drawn = &part != &data.train || data.validation.count() + data.test.count() == 0;
    if (has_many_scores(part, data.preprocessing) || (!is_drawn && has_many_rows(part))) {
      results.summary.set(name, evaluator.metrics_in_pieces(0, part, data.preprocessing));
      baseline.set(name, baseline_in_pieces(part, data.preprocessing));
      results.outputs.clear();
      continue;
    }
    baseline.set(name, baseline_metrics(part, data.preprocessing));
    Evaluation evaluation = std::move(evaluator.evaluate(part, data.preprocessing).front());
    results.summary.set(name, std::move(evaluation.metrics));
    results.outputs =
        decode_outputs(outputs_of(recipe.model(), evaluation.outputs), *part.scored().samples, data.preprocessing);
  }
  if (series::window_of(data.preprocessing)) add_closed_loop(results, evaluator, recipe.model(), data);
  results.summary.set("baseline", std::move(baseline));
  return results;
}

std::string baseline_warning(const Value& summary, const Preprocessing& preprocessing) {
  const std::string part = headline_part(summary);
  if (audio::settings_of(preprocessing) != nullptr)
    return harm_to_sound(summary.at(part), summary.at("baseline").at(part));
  if (series::window_of(preprocessing) == nullptr) return "";
  return series::lost_to_baseline(summary.at(part), summary.at("baseline").at(part), "the " + part + " rows");
}

std::string outcome_text(const Value& summary) {
  std::string text = fmt::format(
      "{} {} in {} on {}, in {}.", summary.at("stopped_early").boolean() ? "Stopped early after" : "Trained",
      counted_text(summary.at("epochs").integer(), "epoch"), seconds_text(summary.at("seconds").number()),
      summary.at("device").text(), summary.at("precision").text());
  if (summary.at("validation").is_null()) return text;
  if (summary.find("refit") != nullptr) {
    return text + fmt::format(
                      " The model was trained again up to epoch {}, with the validation rows too. Their figures are "
                      "those of the first run.",
                      count_text(summary.at("best_epoch").integer()));
  }
  return text + fmt::format(" The model is that of epoch {}, the best on the validation rows.",
                            count_text(summary.at("best_epoch").integer()));
}

}  // namespace lamina
