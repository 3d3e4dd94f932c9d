#include "flags.h"

#include <fmt/core.h>

#include <filesystem>

#include "audio/frames.h"
#include "audio/sound_kind.h"
#include "learner/sound_inference.h"
#include "mpi_job.h"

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

/// `model` completes "... is not for a model of".
void refuse_flags(const Arguments& arguments, const std::vector<std::string>& flags, const std::string& model) {
  for (const std::string& flag : flags) {
    if (arguments.has(flag)) throw InputError(fmt::format("{} is not for a model of {}.", flag, model));
  }
}

}  // namespace

Flag device_flag() {
  return {
      "--device", "DEVICE", "auto (the default), cpu, cuda or cuda:N", Flag::Count::optional, {"auto", "cpu", "cuda"}};
}

DeviceRequest device_request(const Arguments& arguments) {
  const Ranks* ranks = job_ranks().ranks;
  return {arguments.text("--device", "auto"), ranks != nullptr ? ranks->local_rank : 0};
}

Registry load_plugins(const Arguments& arguments) {
  const std::vector<std::string> names = arguments.all("--plugin");
  return Registry(std::vector<std::filesystem::path>(names.begin(), names.end()));
}

std::vector<Flag> config_flags() {
  return {{"--config", "FILE", "The YAML config"},
          {"--set", "KEY=VALUE", "Change a key of the config, such as optimizer.lr=0.01", Flag::Count::repeated},
          device_flag()};
}

SetupRequest setup_request(const Arguments& arguments, RankGroup group) {
  if (!arguments.has("--config") && !arguments.has("--resume"))
    throw InputError("Name a config with --config FILE. See --help.");
  return {.config_file = arguments.text("--config"),
          .settings = arguments.all("--set"),
          .plugins = arguments.all("--plugin"),
          .device = device_request(arguments),
          .group = group};
}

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

LoadedModel open_model(const Arguments& arguments) {
  DeviceChoice device(device_request(arguments));
  const auto file = std::make_shared<ModelFile>(load_model(arguments.text("--model"), load_plugins(arguments)));
  refuse_to_overwrite_inputs(arguments);
  if (const AudioSettings* sound = audio::settings_of(file->members.front().preprocessing)) {
    refuse_flags(arguments, {"--keep", "--verbatim", "--steps"}, "sound");
    if (audio::predicts_gain(*sound)) refuse_flags(arguments, {"--equalize"}, "gains");
    change_sound_settings(*file, arguments.all("--set"));
  } else {
    refuse_flags(arguments, {"--equalize", "--noise"}, "a table");
  }
  LoadedModel model(file, std::move(device));
  model.equalizes = arguments.has("--equalize");
  return model;
}

TableRequest table_request(const Arguments& arguments) {
  return {.input = arguments.text("--input"),
          .targets = arguments.text("--targets"),
          .settings = arguments.all("--set"),
          .keep = arguments.all("--keep")};
}

}  // namespace lamina
