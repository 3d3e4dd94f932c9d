#pragma once

#include <string>
#include <vector>

#include "engine/engine.h"
#include "explain/importance.h"
#include "metrics/conformal.h"
#include "prepare/dataset.h"
#include "series/backtest.h"
#include "train/evaluation.h"
#include "train/recipe.h"
#include "train/trial_state.h"

namespace lamina {

inline constexpr int summary_version = 1;

/// What a finished run has to show, in its summary and its report.
struct Results {
  /// The content of summary.json.
  Value summary;
  /// For the rows of `headline_part`, as `decode_outputs` gives them.
  std::vector<double> outputs = {};
  /// For a series, some forecasts of the same rows.
  std::vector<series::ForecastExample> forecasts = {};
  /// For a plain table that is not wide.
  Importance importance = {};
  /// For a regression with intervals: [row][target] for the rows of `outputs`.
  std::vector<Interval> band = {};
};

/// Evaluates the trained model on each part of the data. The summary lacks only the times.
Results summarise(Device& device, const Recipe& recipe, const Dataset& data, const TrialProgress& progress,
                  const Weights& weights);

/// A sentence on a baseline that beats a model of a series, or on sound that a model makes worse. Otherwise it is
/// empty.
std::string baseline_warning(const Value& summary, const Preprocessing& preprocessing);

/// "Trained 50 epochs in 0.4 s. ..."
std::string outcome_text(const Value& summary);

}  // namespace lamina
