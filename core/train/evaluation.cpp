#include "train/evaluation.h"

#include <algorithm>

#include "audio/quality.h"
#include "audio/sound_kind.h"
#include "base/parallel.h"
#include "prepare/large_part.h"
#include "prepare/part_store.h"
#include "series/intervals.h"

namespace lamina {

Evaluator::Evaluator(Device& device, Job job, std::span<const Weights> weights) : job_(std::move(job)) {
  if (job_.precision == Precision::bf16) job_.precision = Precision::fp32;
  predictor_ = device.make_predictor(job_, weights);
}

std::vector<Evaluation> Evaluator::evaluate(const Part& whole, const Preprocessing& preprocessing) {
  const Part& part = whole.scored();
  const std::int64_t rows = part.count();
  Predictions predictions = predictor_->predict(*part.samples, 0, rows);
  std::vector<Evaluation> evaluations(job_.trials.size());
  const auto score = [&](std::int64_t trial) {
    const Model& model = *job_.trials[trial].model;
    const auto outputs = of_trial(predictions.outputs, trial);
    const double loss = mean_loss(model, *part.samples, of_trial(predictions.losses, trial));
    evaluations[trial] = {with_loss(loss, compute_metrics(outputs_of(model, outputs), part, preprocessing)),
                          {outputs.begin(), outputs.end()}};
  };
  // A single trial is scored outside the thread pool, so that its metrics can use the pool themselves.
  if (evaluations.size() == 1) {
    score(0);
  } else {
    parallel_for(std::ssize(evaluations), score);
  }
  if (store_of(whole) != nullptr) score_all_rows(whole, preprocessing, evaluations);
  return evaluations;
}

std::vector<Value> Evaluator::metrics(const Part& whole, const Preprocessing& preprocessing) {
  std::vector<Value> each;
  if (!has_many_scores(whole, preprocessing)) {
    for (Evaluation& evaluation : evaluate(whole, preprocessing)) each.push_back(std::move(evaluation.metrics));
    return each;
  }
  for (std::size_t trial = 0; trial < job_.trials.size(); ++trial)
    each.push_back(metrics_in_pieces(trial, whole, preprocessing));
  return each;
}

Value Evaluator::metrics_in_pieces(std::size_t trial, const Part& part, const Preprocessing& preprocessing) {
  const Model& model = *job_.trials[trial].model;
  std::vector<double> losses(part.count() * model.heads.size());
  const Value metrics = lamina::metrics_in_pieces(part, model.outputs_per_target, preprocessing, [&](RowRange rows) {
    return decoded_rows(trial, *part.samples, rows, preprocessing, losses);
  });
  return with_loss(mean_loss(model, *part.samples, losses), metrics);
}

std::vector<double> Evaluator::decoded_rows(std::size_t trial, const Samples& samples, RowRange rows,
                                            const Preprocessing& preprocessing, std::span<double> losses) {
  const Predictions all = predictor_->predict(samples, rows.first, rows.count);
  std::ranges::copy(of_trial(all.losses, trial), &losses[rows.first * job_.model().heads.size()]);
  return decode_outputs(outputs_of(*job_.trials[trial].model, of_trial(all.outputs, trial)), Samples{rows.count},
                        preprocessing);
}

void Evaluator::score_all_rows(const Part& streamed, const Preprocessing& preprocessing,
                               std::span<Evaluation> evaluations) {
  std::vector<StreamedScore> scores;
  scores.reserve(job_.trials.size());
  for (const Trial& trial : job_.trials) scores.emplace_back(*trial.model, preprocessing);
  const Model& model = job_.model();
  const std::int64_t step =
      rows_in_piece(store_of(streamed)->stored_inputs(), model.output_width() * std::ssize(scores));
  for_each_range(streamed.count(), step, [&](RowRange range) {
    const Part piece = store_of(streamed)->read(range);
    const Predictions predictions = predictor_->predict(*piece.samples, 0, range.count);
    parallel_for(std::ssize(scores), [&](std::int64_t trial) {
      const Outputs outputs = outputs_of(*job_.trials[trial].model, of_trial(predictions.outputs, trial));
      scores[trial].add(decode_outputs(outputs, *piece.samples, preprocessing), of_trial(predictions.losses, trial),
                        piece);
    });
  });
  for (std::size_t trial = 0; trial < scores.size(); ++trial) evaluations[trial].metrics = scores[trial].metrics();
}

Predictions Evaluator::decoded(const Samples& samples, const Preprocessing& preprocessing) {
  Predictions predictions = predictor_->predict(samples, 0, samples.count);
  predictions.outputs = decode_outputs(outputs_of(job_.model(), predictions.outputs), samples, preprocessing);
  return predictions;
}

StreamedScore::StreamedScore(const Model& model, const Preprocessing& preprocessing)
    : model_(model), tally_(preprocessing, model.outputs_per_target, true) {}

void StreamedScore::add(std::span<const double> decoded, std::span<const double> losses, const Part& piece) {
  loss_.add(model_, *piece.samples, losses);
  tally_.add(decoded, piece);
}

Value StreamedScore::metrics() const { return with_loss(loss_.mean(), tally_.metrics()); }

Value with_loss(double loss, const Value& metrics) {
  std::vector<Value::Entry> entries = metrics.entries();
  entries.insert(entries.begin(), {"loss", loss});
  return Value::map(std::move(entries));
}

series::Forecaster forecaster_of(Evaluator& evaluator, const Preprocessing& preprocessing) {
  return {&preprocessing, [&](const Samples& samples) { return evaluator.decoded(samples, preprocessing).outputs; }};
}

TrainedModel trained_model(Device& device, const Job& job, Weights weights, const Dataset& data) {
  TrainedModel trained{job.trials.front().model, std::move(weights), data.preprocessing};
  if (const AudioSettings* fitted = audio::settings_of(data.preprocessing)) {
    const Part& part = data.train.scored();
    AudioSettings sound = *fitted;
    sound.equalizer = audio::equalizer_of(Evaluator(device, job, {&trained.weights, 1}).outputs(*part.samples), part);
    audio::set_settings(trained.preprocessing, std::move(sound));
  }
  if (series::window_of(data.preprocessing) != nullptr) {
    Evaluator evaluator(device, job, {&trained.weights, 1});
    trained.forecast_errors =
        series::ErrorProfile(forecaster_of(evaluator, data.preprocessing), job.model().outputs_per_target, data)
            .stored();
  }
  return trained;
}

}  // namespace lamina
