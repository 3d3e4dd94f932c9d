#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "sweep/study.h"
#include "sweep/trial_records.h"
#include "train/trial_state.h"

namespace lamina {

/// A fit with its weights and its curves.
struct KeptFit {
  std::shared_ptr<const PlannedFit> fit;
  std::shared_ptr<const TrialState> state;
  /// As a member of the saved model: its `TrainedModel::ensemble_weight`.
  double ensemble_weight = 1;
  Calibration calibration = {};
  std::optional<double> threshold = {};

  /// The preprocessing of its data, with its own calibration and threshold.
  Preprocessing preprocessing() const;

  /// Only a finished fit has its final weights here.
  const Weights& weights() const { return state->slots.at(Slot::weights); }
};

/// The fits that are still needed, by index: those that will train on, and those of the best trials so far.
using KeptFits = std::map<std::int64_t, KeptFit>;

/// The trials that have kept fits and none pending, the best first.
std::vector<Standing> leaders(const KeptFits& kept_fits, const TrialRecords& records, const SweepSettings& settings);

/// Drops pruned trials and those that can no longer win. A few runners-up keep their curves, but not their weights.
void drop_unneeded_fits(KeptFits& kept_fits, const TrialRecords& records, const SweepSettings& settings);

/// A trial's kept fits: its best seed first, with that seed's folds in order.
std::vector<KeptFit> fits_of_trial(const KeptFits& kept_fits, const TrialRecords& records,
                                   const SweepSettings& settings, std::int64_t trial);

/// The kept fits of the trial that `member` belongs to, each with that member's calibration and threshold.
std::vector<KeptFit> fits_like(const KeptFit& member, const KeptFits& kept_fits, const TrialRecords& records,
                               const SweepSettings& settings);

/// The models that the saved one averages: the fits of the best trial, then those of the next, up to `sweep.ensemble`.
std::vector<KeptFit> choose_members(const KeptFits& kept_fits, const TrialRecords& records,
                                    const SweepSettings& settings);

}  // namespace lamina
