#include "sweep/members.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "prepare/scoring.h"
#include "sweep/ensemble.h"
#include "train/decisions.h"

namespace lamina {
namespace {

constexpr int greedy_rounds = 24;

Calibration calibration_of(BlendInPieces& held_out, std::int64_t classes) {
  const std::span labels(held_out.part().samples->labels);
  CalibrationRows kept(labels.size(), classes);
  held_out.for_each([&](RowRange rows, std::span<const double> decoded) {
    kept.add(decoded, labels.subspan(rows.first, rows.count));
  });
  return kept.fit();
}

/// What `select_greedily` takes of a trial's held-out predictions.
std::vector<double> outcomes_of(BlendInPieces& held_out, const PlannedFit& fit, const Calibration& calibration) {
  const Part& part = held_out.part();
  const std::size_t targets = part.truth.size() / part.count();
  const std::vector<std::string>& names = fit.recipe.model().outputs_per_target;
  const std::size_t central = names.empty() ? 0 : central_output(names);
  std::vector<double> outcomes;
  std::vector<double> row(fit.data->preprocessing.classes.size());
  held_out.for_each([&](RowRange rows, std::span<const double> decoded) {
    for (std::int64_t i = 0; !row.empty() && i < rows.count; ++i) {
      std::copy_n(&decoded[i * row.size()], row.size(), row.begin());
      calibration.apply(row);
      outcomes.push_back(row[part.samples->labels[rows.first + i]]);
    }
    const auto truth = std::span(part.truth).subspan(rows.first * targets, rows.count * targets);
    for (std::size_t i = 0; i < truth.size(); ++i) {
      const double error = decoded[i * (decoded.size() / truth.size()) + central] - truth[i];
      outcomes.push_back(fit.data->preprocessing.task == Task::regression ? error : 1 - std::abs(error));
    }
  });
  return outcomes;
}

}  // namespace

std::vector<int> select_greedily(std::span<const std::vector<double>> candidates, bool of_probabilities, int rounds) {
  std::vector<int> counts(candidates.size());
  counts.front() = 1;
  std::vector<double> sums = candidates.front();
  std::vector<double> losses(candidates.size());
  for (int round = 1; round < rounds; ++round) {
    // Dividing the sums by their count would change no candidate's rank.
    parallel_for(std::ssize(candidates), [&](std::int64_t candidate) {
      double loss = 0;
      for (std::size_t i = 0; i < sums.size(); ++i) {
        const double sum = sums[i] + candidates[candidate][i];
        loss += of_probabilities ? -std::log(std::max(sum, 1e-15)) : sum * sum;
      }
      losses[candidate] = loss;
    });
    const auto best = std::ranges::min_element(losses) - losses.begin();
    ++counts[best];
    std::ranges::transform(sums, candidates[best], sums.begin(), std::plus());
  }
  return counts;
}

std::vector<KeptFit> settle_members(Device& device, std::vector<KeptFit> candidates, const SweepSettings& settings) {
  std::vector<std::vector<KeptFit>> trials;
  for (KeptFit& kept : candidates) {
    if (trials.empty() || settings.trial_of(trials.back()[0].fit->index) != settings.trial_of(kept.fit->index))
      trials.emplace_back();
    trials.back().push_back(std::move(kept));
  }
  // A trial with a failed fold has no prediction for some rows. Such trials rank last.
  while (settings.is_greedy && trials.size() > 1 && std::ssize(trials.back()) < settings.fits_per_trial())
    trials.pop_back();
  std::vector<std::vector<double>> outcomes(trials.size());
  parallel_for(std::ssize(trials), [&](std::int64_t trial) {
    const PlannedFit& first = *trials[trial].front().fit;
    const bool calibrates = first.recipe.config.at("calibrate") == true;
    if (!calibrates && !settings.is_greedy) return;
    BlendInPieces held_out(device, trials[trial], "validation");
    const Calibration calibration =
        calibrates ? calibration_of(held_out, std::ssize(first.data->preprocessing.classes)) : Calibration();
    for (KeptFit& kept : trials[trial]) kept.calibration = calibration;
    if (settings.is_greedy) outcomes[trial] = outcomes_of(held_out, first, calibration);
  });
  std::vector<int> counts(trials.size(), 1);
  if (settings.is_greedy && !trials.empty())
    counts = select_greedily(outcomes, trials[0][0].fit->data->preprocessing.task != Task::regression, greedy_rounds);
  std::vector<KeptFit> members;
  for (std::size_t trial = 0; trial < trials.size(); ++trial) {
    for (KeptFit& kept : trials[trial]) {
      kept.ensemble_weight = counts[trial];
      if (counts[trial] > 0) members.push_back(std::move(kept));
    }
  }
  if (members.empty()) return members;
  const PlannedFit& best = *members.front().fit;
  const Blend held_out = tunes_threshold(best.recipe.config) ? blend(device, members, "validation") : Blend();
  const std::optional<double> threshold =
      fit_threshold(best.recipe.config, held_out.decoded, held_out.part, best.data->preprocessing);
  warn_of_few_to_tune_on(best.recipe.config, held_out.part, best.data->preprocessing);
  for (KeptFit& member : members) member.threshold = threshold;
  return members;
}

}  // namespace lamina
