#include "inference.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "audio/sound_kind.h"
#include "config/key_path.h"
#include "prepare/scoring.h"
#include "series/series_kind.h"
#include "setup.h"
#include "text.h"

namespace lamina {
namespace {

void refuse_to_overwrite_inputs(const Arguments& arguments) {
  const std::string output = arguments.text("--output");
  std::error_code absent;
  if (std::filesystem::is_other(output, absent)) return;
  const std::string model = model_file_at(arguments.text("--model"));
  for (const std::string& input :
       {arguments.text("--input"), arguments.text("--targets"), arguments.text("--noise"), model}) {
    if (std::filesystem::equivalent(output, input, absent)) {
      throw InputError(fmt::format("--output names {}, which this command reads. Choose another file.", input));
    }
  }
}

void add_share(std::vector<double>& mean, const std::vector<double>& values, std::size_t members) {
  mean.resize(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) mean[i] += values[i] / static_cast<double>(members);
}

}  // namespace

std::vector<Flag> inference_flags(const std::string& output_help) {
  return {{"--model", "PATH", "A run folder or a model file", Flag::Count::required},
          {"--input", "FILE", "A raw file with the model's columns, or sound", Flag::Count::required},
          {"--output", "FILE", output_help},
          {"--keep", "COLUMN", "Copy this column of the input to the output", Flag::Count::repeated},
          {"--verbatim", "", "Leave text that a spreadsheet would run as a formula as it is"},
          {"--equalize", "", "Sound: widen the output's variance to that of clean speech"},
          {"--set", "KEY=VALUE", "Say how to read the input, such as data.header=false", Flag::Count::repeated},
          device_flag()};
}

void refuse_flags(const Arguments& arguments, const std::vector<std::string>& flags, const std::string& model) {
  for (const std::string& flag : flags) {
    if (arguments.has(flag)) throw InputError(fmt::format("{} is not for a model of {}.", flag, model));
  }
}

Value data_settings(const Arguments& arguments) {
  Value settings = Value::map();
  for (const std::string& setting : arguments.all("--set")) apply_setting(settings, setting);
  const OptionSpec only_data[] = {{"data", OptionType::any}};
  return resolve_options(settings, only_data, "--set, for a trained model").at("data");
}

CsvOutput::CsvOutput(const Arguments& arguments) : csv_(arguments.has("--verbatim")) {
  if (!arguments.has("--output")) return;
  path_ = arguments.text("--output");
  require_folder_of(*path_);
}

void CsvOutput::add(std::span<const OutputColumn> columns) {
  if (!std::exchange(has_header_, true)) write_header(csv_, columns);
  write_rows(csv_, columns);
  if (path_ && !file_) file_.emplace(*path_);
  file_ ? file_->append(csv_.take()) : print(csv_.take());
}

void CsvOutput::finish() && {
  std::move(csv_).finish();
  if (file_) file_->commit();
}

InputFile LoadedModel::read_table(const Arguments& arguments, bool labelled) const {
  refuse_flags(arguments, {"--equalize", "--noise"}, "a table");
  Value files = arguments.text("--input");
  if (arguments.has("--targets")) files = Value::map({{"inputs", files}, {"targets", arguments.text("--targets")}});
  InputRequest request{files, data_settings(arguments), arguments.all("--keep"), labelled};
  for (const TrainedModel& member : stored_.members) {
    if (series::window_of(member.preprocessing))
      request.lags = std::max(request.lags, series::window_of(member.preprocessing)->lags);
    request.inputs = std::max(request.inputs, member.model->input_width());
    request.outputs = std::max(request.outputs, member.model->output_width());
  }
  return {std::move(request), preprocessing()};
}

LoadedModel::LoadedModel(const Arguments& arguments)
    : device_(arguments),
      registry_(load_plugins(arguments)),
      stored_(load_model(arguments.text("--model"), registry_)),
      equalizes_(arguments.has("--equalize")),
      input_(arguments.text("--input")),
      predictors_(stored_.members.size()) {
  refuse_to_overwrite_inputs(arguments);
}

Predictions LoadedModel::predict(std::size_t member, const Samples& samples) {
  const auto& [model, weights, preprocessing] = stored_.members[member];
  if (!predictors_[member]) {
    const Job job{.trials = {{model}}, .precision = stored_.fp64 ? Precision::fp64 : Precision::fp32};
    predictors_[member] = device_.get().make_predictor(job, {&weights, 1});
  }
  Predictions predictions = predictors_[member]->predict(samples, 0, samples.count);
  if (equalizes_ && audio::settings_of(preprocessing)) {
    for (double& output : predictions.outputs) output *= audio::settings_of(preprocessing)->equalizer;
  }
  predictions.outputs = decode_outputs({predictions.outputs, model->outputs_per_target}, samples.count, preprocessing);
  return predictions;
}

Inference LoadedModel::run(const std::function<Part(const Preprocessing&)>& encode, std::int64_t first_row) {
  Inference inference;
  auto& [part, decoded, losses] = inference;
  for (std::size_t member = 0; member < stored_.members.size(); ++member) {
    part = encode(stored_.members[member].preprocessing);
    if (part.count() == 0) return inference;
    const Predictions predictions = predict(member, *part.samples);
    add_share(decoded, predictions.outputs, stored_.members.size());
    add_share(losses, predictions.losses, stored_.members.size());
  }
  const auto broken = std::ranges::find_if_not(decoded, [](double value) { return std::isfinite(value); });
  if (broken == decoded.end()) return inference;
  const std::int64_t sample = (broken - decoded.begin()) / (std::ssize(decoded) / part.count());
  throw RunError(fmt::format("The prediction for {} of {} is not finite. Look for a value far out of range.",
                             part.rows.empty() ? "a frame" : fmt::format("row {}", first_row + part.rows[sample] + 1),
                             input_));
}

Inference LoadedModel::run(InputFile& table) {
  return run([&](const Preprocessing& own) { return table.encode(own, stored_.fp64); }, table.first_row());
}

Value LoadedModel::metrics(const Inference& inference) const {
  const auto& [part, decoded, losses] = inference;
  std::vector<Value::Entry> metrics = decoded_metrics(decoded, outputs_per_target(), part, preprocessing()).entries();
  metrics.insert(metrics.begin(), {"loss", mean_loss(model(), *part.samples, losses)});
  metrics.push_back({"baseline", baseline_metrics(part, preprocessing())});
  return Value::map(std::move(metrics));
}

}  // namespace lamina
