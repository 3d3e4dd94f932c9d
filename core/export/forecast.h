#pragma once

#include "export/graph.h"
#include "model/model_file.h"

namespace lamina {

class RawInputs;

/// Makes a model of a series into a graph that takes the raw rows of one series, oldest first. Where the model has
/// inputs that are known ahead, the last `horizon` rows are those to be forecast.
class ForecastTracer {
 public:
  ForecastTracer(Graph& graph, RawInputs& inputs, const ModelFile& file);

  /// One member's forecast, as [horizon, output].
  int trace(const TrainedModel& member);

 private:
  Graph& graph_;
  RawInputs& inputs_;
  int rows_to_come_ = 0;
  /// The input `times`, which only a calendar needs.
  int times_ = -1;
};

}  // namespace lamina
