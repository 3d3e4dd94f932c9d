#include "inference.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "config/key_path.h"
#include "data/metrics.h"
#include "setup.h"

namespace lamina {
namespace {

void refuse_to_overwrite_inputs(const Arguments& arguments) {
  const std::string output = arguments.text("--output");
  std::error_code absent;
  if (!std::filesystem::is_regular_file(output, absent)) return;
  const std::string model = model_file_at(arguments.text("--model"));
  for (const std::string& input : {arguments.text("--input"), arguments.text("--targets"), model}) {
    if (std::filesystem::equivalent(output, input, absent)) {
      throw InputError(fmt::format("--output names {}, which this command reads. Choose another file.", input));
    }
  }
}

InputRequest request_of(const Arguments& arguments, bool labelled) {
  refuse_to_overwrite_inputs(arguments);
  Value settings = Value::map();
  for (const std::string& setting : arguments.all("--set")) apply_setting(settings, setting);
  const OptionSpec only_data[] = {{"data", OptionType::any}};
  Value files = arguments.text("--input");
  if (arguments.has("--targets")) files = Value::map({{"inputs", files}, {"targets", arguments.text("--targets")}});
  return {files, resolve_options(settings, only_data, "--set, for a trained model").at("data"), arguments.all("--keep"),
          labelled};
}

void add_share(std::vector<double>& mean, const std::vector<double>& values, std::size_t members) {
  mean.resize(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) mean[i] += values[i] / static_cast<double>(members);
}

}  // namespace

std::vector<Flag> inference_flags(const std::string& output_help) {
  return {{"--model", "PATH", "A run folder or a model file", Flag::Count::required},
          {"--input", "FILE", "A raw file with the model's columns", Flag::Count::required},
          {"--output", "FILE", output_help},
          {"--keep", "COLUMN", "Copy this column of the input to the output", Flag::Count::repeated},
          {"--verbatim", "", "Leave text that a spreadsheet would run as a formula as it is"},
          {"--set", "KEY=VALUE", "Say how to read the input, such as data.header=false", Flag::Count::repeated},
          device_flag()};
}

Inference::Inference(const Arguments& arguments, bool labelled)
    : device_(arguments),
      registry_(load_plugins(arguments)),
      stored_(load_model(arguments.text("--model"), registry_)),
      input_(request_of(arguments, labelled), preprocessing()) {
  for (const TrainedModel& member : stored_.members) add_member(member);
  const auto broken = std::ranges::find_if_not(decoded_, [](double value) { return std::isfinite(value); });
  if (broken != decoded_.end()) {
    const std::int64_t sample = (broken - decoded_.begin()) / (std::ssize(decoded_) / part_.count());
    throw RunError(fmt::format("The prediction for row {} of {} is not finite. Look for a value far out of range.",
                               part_.rows[sample] + 1, arguments.text("--input")));
  }
}

void Inference::add_member(const TrainedModel& member) {
  part_ = input_.encode(member.preprocessing, stored_.fp64);
  const Job job{.trials = {{member.model}}, .precision = stored_.fp64 ? Precision::fp64 : Precision::fp32};
  const Predictions predictions =
      device_.get().make_predictor(job, {&member.weights, 1})->predict(*part_.samples, 0, part_.count());
  const Outputs outputs{predictions.outputs, member.model->outputs_per_target};
  add_share(decoded_, decode_outputs(outputs, part_.count(), member.preprocessing), stored_.members.size());
  add_share(losses_, predictions.losses, stored_.members.size());
}

std::vector<OutputColumn> Inference::columns() const {
  return input_.results(part_, decoded_, model().outputs_per_target, losses_, preprocessing());
}

Value Inference::metrics() const {
  std::vector<Value::Entry> metrics =
      decoded_metrics(decoded_, model().outputs_per_target, part_, preprocessing()).entries();
  metrics.insert(metrics.begin(), {"loss", mean_loss(model(), *part_.samples, losses_)});
  return Value::map(std::move(metrics));
}

Value Inference::baseline() const { return baseline_metrics(part_, preprocessing()); }

}  // namespace lamina
