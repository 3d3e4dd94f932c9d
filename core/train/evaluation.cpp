#include "train/evaluation.h"

#include "base/parallel.h"
#include "data/audio/quality.h"
#include "data/metrics.h"

namespace lamina {

Evaluator::Evaluator(Device& device, Job job, std::span<const Weights> weights) : job_(std::move(job)) {
  if (job_.precision == Precision::bf16) job_.precision = Precision::fp32;
  predictor_ = device.make_predictor(job_, weights);
}

std::vector<Evaluation> Evaluator::evaluate(const Part& whole, const Preprocessing& preprocessing) {
  const Part& part = whole.scored();
  const std::int64_t rows = part.count();
  const std::int64_t values = rows * job_.model().output_width();
  Predictions predictions = predictor_->predict(*part.samples, 0, rows);
  std::vector<Evaluation> evaluations(job_.trials.size());
  const auto score = [&](std::int64_t trial) {
    const Model& model = *job_.trials[trial].model;
    const auto outputs = std::span(predictions.outputs).subspan(trial * values, values);
    const double loss = mean_loss(model, *part.samples, std::span(predictions.losses).subspan(trial * rows, rows));
    std::vector<Value::Entry> metrics =
        compute_metrics({outputs, model.outputs_per_target}, part, preprocessing).entries();
    metrics.insert(metrics.begin(), {"loss", loss});
    evaluations[trial] = {Value::map(std::move(metrics)), {outputs.begin(), outputs.end()}};
  };
  // A lone trial leaves the pool to its metrics.
  if (evaluations.size() == 1) {
    score(0);
  } else {
    parallel_for(std::ssize(evaluations), score);
  }
  return evaluations;
}

TrainedModel trained_model(Device& device, const Job& job, Weights weights, const Dataset& data) {
  TrainedModel trained{job.trials.front().model, std::move(weights), data.preprocessing};
  if (std::optional<AudioSettings>& sound = trained.preprocessing.audio) {
    const Part& part = data.train.scored();
    sound->equalizer = audio::equalizer_of(Evaluator(device, job, {&trained.weights, 1}).outputs(*part.samples), part);
  }
  return trained;
}

}  // namespace lamina
