#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "sweep/ledger.h"
#include "sweep/study.h"
#include "train/trial_state.h"

namespace lamina {

/// A fit with its weights and its curves.
struct KeptFit {
  std::shared_ptr<const Fit> fit;
  std::shared_ptr<const TrialState> state;

  /// Of a finished fit.
  const Weights& weights() const { return state->slots.at(Slot::weights); }
};

/// The fits that are still needed, by index: those that will train on, and those of the best trials so far.
using Shelf = std::map<std::int64_t, KeptFit>;

/// The trials on the shelf that have no pending fit, the best first.
std::vector<Standing> leaders(const Shelf& shelf, const Ledger& ledger, const SweepSettings& settings);

/// Drops pruned trials and those that can no longer win. A few runners-up keep their curves, but not their weights.
void tidy(Shelf& shelf, const Ledger& ledger, const SweepSettings& settings);

/// A trial's fits on the shelf: its best seed first, with that seed's folds in order.
std::vector<KeptFit> fits_of_trial(const Shelf& shelf, const Ledger& ledger, const SweepSettings& settings,
                                   std::int64_t trial);

/// The models that the saved one averages: the fits of the best trial, then those of the next, up to `sweep.ensemble`.
std::vector<KeptFit> choose_members(const Shelf& shelf, const Ledger& ledger, const SweepSettings& settings);

}  // namespace lamina
