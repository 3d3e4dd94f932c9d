#include "learner/loaded_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "audio/sound_kind.h"
#include "base/context.h"
#include "base/ensemble_mean.h"
#include "base/log.h"
#include "config/key_path.h"
#include "prepare/scoring.h"

namespace lamina {

Job inference_job(const TrainedModel& member, bool fp64) {
  return {.trials = {{member.model}}, .precision = fp64 ? Precision::fp64 : Precision::fp32};
}

Value data_settings(const std::vector<std::string>& settings) {
  Value tree = Value::map();
  for (const std::string& setting : settings) apply_setting(tree, setting);
  const OptionSpec only_data[] = {{"data", OptionType::any}};
  return resolve_options(tree, only_data, option_name("set") + ", for a trained model").at("data");
}

LoadedModel::LoadedModel(std::shared_ptr<const ModelFile> file, DeviceChoice device)
    : file_(std::move(file)), device_(std::move(device)), predictors_(file_->members.size()) {}

Predictions LoadedModel::predict(std::size_t member, const Samples& samples) {
  stop_if_cancelled();
  const TrainedModel& own = file_->members[member];
  if (!predictors_[member])
    predictors_[member] = device_.get().make_predictor(inference_job(own, file_->fp64), {&own.weights, 1});
  if (!own.model->hidden_names.empty()) {
    // The targets are dropped, since they fit the whole model and not this layer. A reconstruction always has some.
    const Samples inputs{.count = samples.count, .inputs = samples.inputs, .store = samples.store};
    return predictors_[member]->predict(inputs, 0, inputs.count);
  }
  Predictions predictions = predictors_[member]->predict(samples, 0, samples.count);
  if (const AudioSettings* sound = audio::settings_of(own.preprocessing); sound != nullptr && equalizes) {
    for (double& output : predictions.outputs) output *= sound->equalizer;
  }
  predictions.outputs = decode_outputs(outputs_of(*own.model, predictions.outputs), samples, own.preprocessing);
  return predictions;
}

Inference LoadedModel::run(const std::function<Part(const Preprocessing&)>& encode, const std::string& source,
                           std::int64_t first_row) {
  Part part = encode(preprocessing());
  if (part.count() == 0) return {std::move(part), {}, {}};
  Predictions all = predict(0, *part.samples);
  if (file_->members.size() == 1 && file_->members.front().ensemble_weight == 1) {
    // The mean of one member is its own output, and skipping it saves several passes over a large table. Adding 0 turns
    // -0 into 0, as the mean's sum does.
    for (double& output : all.outputs) output += 0.0;
  } else {
    EnsembleMean outputs(part.count()), losses(part.count());
    for (std::size_t i = 0; i < file_->members.size(); ++i) {
      const TrainedModel& member = file_->members[i];
      if (i > 0) all = predict(i, *encode(member.preprocessing).samples);
      outputs.add(all.outputs, member.ensemble_weight);
      losses.add(all.losses, member.ensemble_weight);
    }
    all = {std::move(outputs.finish()), std::move(losses.finish())};
  }
  std::vector<double>& decoded = all.outputs;
  const auto broken = std::ranges::find_if_not(decoded, [](double value) { return std::isfinite(value); });
  if (broken == decoded.end()) return {std::move(part), std::move(decoded), std::move(all.losses)};
  const std::int64_t sample = (broken - decoded.begin()) / (std::ssize(decoded) / part.count());
  throw RunError(fmt::format("The prediction for {} of {} is not finite. Look for a value far out of range.",
                             part.rows.empty() ? "a frame" : fmt::format("row {}", first_row + part.rows[sample] + 1),
                             source));
}

Value LoadedModel::metrics(const Inference& inference) const {
  const auto& [part, decoded, losses] = inference;
  Value result = with_loss(mean_loss(model(), *part.samples, losses),
                           decoded_metrics(decoded, model().outputs_per_target, part, preprocessing()));
  result.set("baseline", baseline_metrics(part, preprocessing()));
  return result;
}

PiecewiseMetrics::PiecewiseMetrics(const LoadedModel& model)
    : score_(model.model(), model.preprocessing()), baseline_(model.preprocessing(), {}, true) {}

void PiecewiseMetrics::add(const Inference& piece) {
  if (piece.part.count() == 0) return;
  score_.add(piece.decoded, piece.losses, piece.part);
  baseline_.add_baseline(piece.part);
}

Value PiecewiseMetrics::metrics() const {
  Value result = score_.metrics();
  result.set("baseline", baseline_.brief_metrics());
  return result;
}

}  // namespace lamina
