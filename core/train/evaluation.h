#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/sample_store.h"
#include "engine/engine.h"
#include "model/model_file.h"
#include "prepare/scoring.h"

namespace lamina {

inline Outputs outputs_of(const Model& model, std::span<const double> values) {
  return {values, model.outputs_per_target, model.output_units};
}
namespace series {
struct Forecaster;
}

/// `data` is a Dataset, and `name` is "train", "validation" or "test".
auto& part_named(auto& data, std::string_view name) {
  if (name == "train") return data.train;
  return name == "validation" ? data.validation : data.test;
}

/// What one trained model makes of one part of the data.
struct Evaluation {
  /// `loss`, then the task's metrics.
  Value metrics;
  /// [row][output], as the Predictor gave them.
  std::vector<double> outputs;
};

/// Scores a job's trained models as `predict` would run them: in fp32, or in fp64 for an fp64 job.
class Evaluator {
 public:
  /// `weights` has an entry for each trial.
  Evaluator(Device& device, Job job, std::span<const Weights> weights);

  /// An entry for each trial, for the rows of `whole.scored()`. There must be some. The metrics of a streamed part
  /// are those of all its rows.
  std::vector<Evaluation> evaluate(const Part& whole, const Preprocessing& preprocessing);

  /// The metrics of `evaluate`, in memory that does not grow with the rows times the classes.
  std::vector<Value> metrics(const Part& whole, const Preprocessing& preprocessing);

  /// One trial's `loss` and metrics for a part that `has_many_scores` or `has_many_rows`.
  Value metrics_in_pieces(std::size_t trial, const Part& part, const Preprocessing& preprocessing);

  /// One trial's decoded outputs for some rows of a table. Their losses go to their places in `losses`.
  std::vector<double> decoded_rows(std::size_t trial, const Samples& samples, RowRange rows,
                                   const Preprocessing& preprocessing, std::span<double> losses);

  /// [trial][row][output].
  std::vector<double> outputs(const Samples& samples) { return predictor_->predict(samples, 0, samples.count).outputs; }

  /// For a job of one trial: its predictions, decoded.
  Predictions decoded(const Samples& samples, const Preprocessing& preprocessing);

 private:
  std::span<const double> of_trial(std::span<const double> all, std::size_t trial) const {
    return all.subspan(trial * (all.size() / job_.trials.size()), all.size() / job_.trials.size());
  }
  void score_all_rows(const Part& streamed, const Preprocessing& preprocessing, std::span<Evaluation> evaluations);

  Job job_;
  std::unique_ptr<Predictor> predictor_;
};

/// The figures of rows that come in pieces.
class StreamedScore {
 public:
  /// `preprocessing` must outlive it.
  StreamedScore(const Model& model, const Preprocessing& preprocessing);

  void add(std::span<const double> decoded, std::span<const double> losses, const Part& piece);
  /// `loss`, then the task's metrics.
  Value metrics() const;

 private:
  const Model& model_;
  LossSum loss_;
  MetricTally tally_;
};

/// The metrics with `loss` before them.
Value with_loss(double loss, const Value& metrics);

/// A job of one trial as the forecaster of a series. `evaluator` and `preprocessing` must outlive it.
series::Forecaster forecaster_of(Evaluator& evaluator, const Preprocessing& preprocessing);

/// A job of one trial as a model file stores it, with what can only be fitted after training.
TrainedModel trained_model(Device& device, const Job& job, Weights weights, const Dataset& data);

}  // namespace lamina
