#include "sweep/scoring.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "train/decisions.h"
#include "train/evaluation.h"

namespace lamina {
namespace {

/// Bounds the predictions that are on the host at one time.
constexpr std::int64_t max_outputs = 1 << 24;

Weights zeros(const Model& model) {
  Weights weights;
  for (const TensorInfo& tensor : model.tensors) weights.emplace_back(tensor.size());
  return weights;
}

void score_fits(Device& device, const Group& group, std::span<const Weights> weights, const SweepSettings& settings,
                std::span<Outcome> outcomes) {
  const Dataset& data = *group.front()->data;
  const std::vector<Recipe> recipes = recipes_of(group);
  std::vector<Value> evaluations;
  std::string part;
  for (const Metric& metric : settings.metrics) {
    if (metric.part != part)
      evaluations = decided_metrics(device, recipes, weights, data, part_named(data, part = metric.part));
    for (std::size_t i = 0; i < group.size(); ++i) {
      const Value& value = metric_named(evaluations[i], metric.name);
      outcomes[i].record.metrics.push_back(value.is_null() ? NAN : value.number());
    }
  }
}

std::int64_t fits_to_score_at_once(const PlannedFit& fit, const SweepSettings& settings) {
  std::int64_t rows = 1;
  for (const Metric& metric : settings.metrics) rows = std::max(rows, part_named(*fit.data, metric.part).count());
  return std::max<std::int64_t>(1, max_outputs / (rows * fit.recipe.model().output_width()));
}

void conclude(Outcome& outcome, Weights weights, const SweepSettings& settings) {
  FitRecord& record = outcome.record;
  const TrialProgress& progress = outcome.state->progress;
  record.epochs = progress.epochs();
  record.best_epoch = progress.saved_epoch();
  record.steps = progress.steps;
  if (progress.status == TrialStatus::diverged) {
    record.error = fmt::format("Training diverged: a loss was not finite by step {}.", progress.steps);
  } else if (!std::isfinite(record.metrics[settings.goal])) {
    record.error = fmt::format("Its {} is not defined or not finite.", settings.metrics[settings.goal].key());
  }
  if (!record.error.empty()) {
    record.status = FitStatus::failed;
    record.metrics.clear();
    outcome.state.reset();
  } else if (progress.status != TrialStatus::running) {
    record.status = FitStatus::finished;
    outcome.state->slots[Slot::weights] = std::move(weights);
  }
}

}  // namespace

std::vector<Outcome> score_group(Device& device, const Group& group, std::unique_ptr<Trainer> trainer,
                                 const SweepSettings& settings) {
  std::vector<Outcome> outcomes(group.size());
  std::vector<Weights> weights;
  for (int i = 0; i < std::ssize(group); ++i) {
    const TrialProgress& progress = trainer->progress(i);
    const bool goes_on = progress.status == TrialStatus::running;
    outcomes[i].state = std::make_shared<TrialState>(goes_on ? trainer->state(i) : TrialState{progress});
    // A diverged fit keeps its place, so that the others are scored by the same kernels as without its failure.
    weights.push_back(progress.status == TrialStatus::diverged ? zeros(group[i]->recipe.model()) : trainer->result(i));
  }
  trainer.reset();

  const std::int64_t at_once = fits_to_score_at_once(*group.front(), settings);
  for (std::int64_t first = 0; first < std::ssize(group); first += at_once) {
    const std::int64_t count = std::min(at_once, std::ssize(group) - first);
    score_fits(device, {group.begin() + first, group.begin() + first + count}, std::span(weights).subspan(first, count),
               settings, std::span(outcomes).subspan(first, count));
  }
  for (std::size_t i = 0; i < group.size(); ++i) conclude(outcomes[i], std::move(weights[i]), settings);
  return outcomes;
}

}  // namespace lamina
