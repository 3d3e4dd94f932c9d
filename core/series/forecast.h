#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "prepare/prediction.h"
#include "series/series_kind.h"

namespace lamina::series {

/// A model, or one member of an ensemble.
struct Forecaster {
  const Preprocessing* preprocessing;
  /// Gives [sample][output], in the targets' own units.
  std::function<std::vector<double>(const Samples&)> predict;
  /// The preprocessed rows of a timeline.
  std::shared_ptr<const Numbers> rows = {};
  double ensemble_weight = 1;
};

/// A forecast that runs on from a Part's first sample, with no true target after that point.
struct ClosedLoop {
  /// [step][target column][output of `per_target`].
  std::vector<double> values;
  /// `steps`, and the task's metrics.
  Value metrics;
};

ClosedLoop score_closed_loop(Forecaster model, std::span<const std::string> per_target, const Part& part);

/// For each series of the file, the `steps` rows after its last known target: series, time and predictions.
std::vector<OutputColumn> forecast_table(InputFile& file, std::vector<Forecaster> members,
                                         std::span<const std::string> per_target, int steps, bool fp64);

}  // namespace lamina::series
