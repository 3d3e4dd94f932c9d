#include "report/sweep_summary.h"

#include <fmt/core.h>

#include <cmath>

#include "base/log.h"
#include "base/parallel.h"
#include "prepare/scoring.h"
#include "report/findings.h"
#include "report/tables.h"
#include "sweep/ensemble.h"
#include "train/resume.h"

namespace lamina {
namespace {

/// Puts the ensemble's figures in place of its best member's.
void score_ensemble(Device& device, SweepResults& sweep) {
  Value& summary = sweep.results.summary;
  for (const char* name : part_names) {
    Part& part = part_named(sweep.data, name);
    if (part.count() == 0) continue;
    Blend mean = blend_for_metrics(device, sweep.members, name);
    if (!part.excerpt) part = std::move(mean.part);
    summary.set(name, std::move(mean.metrics));
    summary.find("baseline")->set(name, baseline_metrics(part, sweep.data.preprocessing));
    sweep.results.outputs = std::move(mean.decoded);
  }
  std::int64_t parameters = 0;
  for (const KeptFit& member : sweep.members) parameters += member.fit->recipe.model().parameter_count();
  summary.set("parameters", parameters);
  summary.set("rows", row_counts(sweep.data));
}

Value best_trial(const SweepSettings& settings, const TrialRecords& records, const Standing& best) {
  Value means = Value::map();
  for (std::size_t m = 0; m < settings.metrics.size(); ++m) {
    const double mean = records.mean(m, best.trial * settings.fits_per_trial(), settings.fits_per_trial());
    means.set(settings.metrics[m].key(), std::isnan(mean) ? Value() : mean);
  }
  return Value::map({{"trial", best.trial},
                     {"score", best.score},
                     {"values", values_at(settings.space, records.point(best.trial))},
                     {"metrics", means}});
}

/// The mean and the standard deviation of one trial's validation metrics over its folds, each a mean over the seeds.
Value over_folds(Device& device, std::span<const KeptFit> fits, int folds) {
  std::vector<Value> scored(fits.size());
  parallel_for(std::ssize(fits), [&](std::int64_t i) {
    const PlannedFit& fit = *fits[i].fit;
    scored[i] = Evaluator(device, fit.recipe.job, {&fits[i].weights(), 1})
                    .metrics(fit.data->validation, fits[i].preprocessing())[0];
  });
  Value means = Value::map(), deviations = Value::map();
  for (const auto& [name, first, place] : scored.front().entries()) {
    if (!first.is_number() && !first.is_null()) continue;
    std::vector<std::vector<double>> by_fold(folds);
    for (std::size_t i = 0; i < fits.size(); ++i) {
      if (const Value& value = scored[i].at(name); !value.is_null())
        by_fold[fits[i].fit->index % folds].push_back(value.number());
    }
    std::vector<double> scores;
    for (const std::vector<double>& seeds : by_fold) {
      if (!seeds.empty()) scores.push_back(mean_of(seeds));
    }
    const Summary all = Summary::of(scores);
    means.set(name, all.count > 0 ? Value(all.mean) : Value());
    deviations.set(name, all.count > 1 ? Value(std::sqrt(all.squares / static_cast<double>(all.count - 1))) : Value());
  }
  return Value::map({{"count", folds}, {"mean", std::move(means)}, {"spread", std::move(deviations)}});
}

Value sweep_object(const Study& study, const TrialRecords& records, const SearchWork& work, const SweepResults& sweep) {
  const SweepSettings& settings = study.settings();
  const std::int64_t models = std::ssize(sweep.ranking) * settings.fits_per_trial();
  std::int64_t pruned = 0;
  std::int64_t failed = 0;
  std::int64_t steps = 0;
  for (const Standing& standing : sweep.ranking) {
    pruned += standing.pruned;
    failed += standing.failed;
  }
  for (std::int64_t fit = 0; fit < settings.fits(); ++fit) steps += records.record(fit).steps;
  double total_weight = 0;
  for (const KeptFit& member : sweep.members) total_weight += member.ensemble_weight;
  Value members = Value::list();
  for (const KeptFit& member : sweep.members) {
    members.push_back(Value::map({{"trial", settings.trial_of(member.fit->index)},
                                  {"seed", member.fit->recipe.config.at("seed")},
                                  {"fold", member.fit->index % settings.folds}}));
    if (settings.is_greedy) members.items().back().set("weight", member.ensemble_weight / total_weight);
  }
  return Value::map({{"method", study.config().at("sweep").at("method")},
                     {"metric", settings.metrics[settings.goal].key()},
                     {"trials", std::ssize(sweep.ranking)},
                     {"models", models},
                     {"finished", models - pruned - failed},
                     {"pruned", pruned},
                     {"failed", failed},
                     {"steps", steps},
                     {"groups", work.groups},
                     {"timed_group_size", work.timed_fits},
                     {"best", best_trial(settings, records, sweep.ranking.front())},
                     {"members", members}});
}

}  // namespace

SweepResults summarise_sweep(Device& device, const Study& study, const SearchState& state, const SearchWork& work,
                             std::vector<KeptFit> members, const Value& intervals) {
  const KeptFit best = members.front();
  Dataset data = *best.fit->data;
  data.preprocessing = best.preprocessing();
  Results results = summarise(device, best.fit->recipe, data, best.state->progress, best.weights());
  SweepResults sweep{std::move(results), std::move(data), state.records.ranking(state.chosen), std::move(members)};
  if (sweep.members.size() > 1) score_ensemble(device, sweep);
  std::vector<TrainedMember> trained;
  for (const KeptFit& member : sweep.members)
    trained.push_back(
        {member.fit->recipe.job, member.weights(), *member.fit->data, member.preprocessing(), member.ensemble_weight});
  add_findings(sweep.results, device, trained, sweep.data, intervals);
  Value& summary = sweep.results.summary;
  if (const SweepSettings& settings = study.settings(); settings.folds > 1)
    summary.set("folds", over_folds(device, fits_like(best, state.kept_fits, state.records, settings), settings.folds));
  if (const std::string loss = baseline_warning(summary, sweep.data.preprocessing); !loss.empty()) warn(loss);
  if (work.timed_fits > 0) summary.set("path", work.path);
  summary.set("sweep", sweep_object(study, state.records, work, sweep));
  summary.set("us_per_step", work.timed_fits > 0 ? work.timing.microseconds_per_step() : Value());
  return sweep;
}

std::string sweep_outcome_text(const Value& summary) {
  const Value& sweep = summary.at("sweep");
  const std::int64_t models = sweep.at("models").integer();
  std::string text = fmt::format("Swept {} in {} on {}", counted_text(models, "model"),
                                 seconds_text(summary.at("seconds").number()), summary.at("device").text());
  for (const char* status : {"pruned", "failed"}) {
    if (const std::int64_t count = sweep.at(status).integer())
      text += fmt::format(", {} {}", count_text(count), status);
  }
  const std::vector<Value>& members = sweep.at("members").items();
  if (members.size() > 1 && members.front().find("weight") != nullptr)
    return text + fmt::format(". The saved model is a weighted mean of {} of them.", members.size());
  if (members.size() > 1) return text + fmt::format(". The saved model averages the best {}.", members.size());
  text += fmt::format(". The saved model is that of trial {}", members.front().at("trial").integer());
  if (models == sweep.at("trials").integer()) return text + ".";
  return text +
         fmt::format(", seed {}, fold {}.", members.front().at("seed").integer(), members.front().at("fold").integer());
}

}  // namespace lamina
