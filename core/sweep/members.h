#pragma once

#include <span>
#include <vector>

#include "engine/engine.h"
#include "sweep/kept_fits.h"

namespace lamina {

/// Gives the fits of `choose_members` their calibrations. Under `sweep.ensemble: greedy` it then
/// keeps those of some trials, with their weights. The best trial stays first. All get the threshold of their mean.
std::vector<KeptFit> settle_members(Device& device, std::vector<KeptFit> candidates, const SweepSettings& settings);

/// Caruana's ensemble selection: starting from the first candidate, it adds again and again the one that most lowers
/// the loss of the mean. A candidate is a list of errors, or with `of_probabilities` a list of the probabilities that
/// it gave to the true outcomes. Returns how often each was taken.
std::vector<int> select_greedily(std::span<const std::vector<double>> candidates, bool of_probabilities, int rounds);

}  // namespace lamina
