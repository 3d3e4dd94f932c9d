#pragma once

// `calibrate` and `threshold`: what is fitted to a classifier's held-out probabilities.

#include <optional>
#include <span>

#include "prepare/dataset.h"
#include "train/evaluation.h"
#include "train/recipe.h"

namespace lamina {

/// Refuses either key where it is wrong, or where this data does not allow it.
void check_decisions(const Value& config, const Dataset& data);

bool tunes_threshold(const Value& config);

/// The config's threshold, or the best for its metric. `probabilities` are calibrated, and are those of `held_out`.
/// They are read only where it `tunes_threshold`.
std::optional<double> fit_threshold(const Value& config, std::span<const double> probabilities, const Part& held_out,
                                    const Preprocessing& preprocessing);

/// Gives one model's `preprocessing` its calibration and threshold, from its own validation rows.
void fit_decisions(Device& device, const Recipe& recipe, const Weights& weights, const Part& validation,
                   Preprocessing& preprocessing);

/// The metrics on `part` of each trial of one job. A trial with a threshold gets its decisions from `data`'s validation
/// rows first, since that threshold holds for its calibrated probabilities.
std::vector<Value> decided_metrics(Device& device, std::span<const Recipe> recipes, std::span<const Weights> weights,
                                   const Dataset& data, const Part& part);

/// Adds `positive` and `threshold` to a summary of a model that has a positive class.
void add_decision(Value& summary, const Preprocessing& preprocessing);

/// Empty unless the positive class was not chosen by the user, and is the large majority.
std::string common_positive_warning(const Preprocessing& preprocessing);

/// Tells what may mislead in the outputs: that warning, class weights that no calibration undoes, and outputs of a loss
/// that Lamina cannot interpret.
void tell_of_outputs(const Recipe& recipe, const Preprocessing& preprocessing);

/// Warns where the config tunes its threshold, and `held_out` has few rows of either kind.
void warn_of_few_to_tune_on(const Value& config, const Part& held_out, const Preprocessing& preprocessing);

}  // namespace lamina
