#include "flags.h"

#include <fmt/core.h>

#include <charconv>
#include <filesystem>

#include "audio/frames.h"
#include "audio/sound_kind.h"
#include "learner/hidden_layer.h"
#include "learner/sound_inference.h"
#include "mpi_job.h"
#include "table/file_bytes.h"
#include "train/run_folder.h"

namespace lamina {
namespace {

/// `model` completes "... is not for a model of".
void refuse_flags(const Arguments& arguments, const std::vector<std::string>& flags, const std::string& model) {
  for (const std::string& flag : flags) {
    if (arguments.has(flag)) throw InputError(fmt::format("{} is not for a model of {}.", flag, model));
  }
}

}  // namespace

int count_of(const Arguments& arguments, const std::string& flag, int most) {
  const std::string text = arguments.text(flag);
  int count = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (status == std::errc() && *end == '\0' && count >= 1 && count <= most) return count;
  throw InputError(fmt::format("{} must be a whole number from 1 to {}, but is '{}'.", flag, most, text));
}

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

std::vector<ProtectedFiles::File> files_to_keep(const Arguments& arguments) {
  if (!arguments.has("--model")) return {};
  const std::filesystem::path model = model_file_at(arguments.text("--model"));
  std::vector<ProtectedFiles::File> files = {{model, "the model file itself, which this command reads"}};
  // A model file that stands alone may have a report.html or a trials.csv of the user's own beside it.
  if (std::error_code absent; std::filesystem::exists(RunFolder::config_in(model.parent_path()), absent)) {
    for (const std::filesystem::path& file : RunFolder::all_files_in(model.parent_path()))
      files.push_back({file, "a file of the model's run"});
  }
  for (const char* flag : {"--input", "--targets", "--noise", "--background", "--plugin"}) {
    for (const std::string& name : arguments.all(flag))
      files.push_back({tables::file_behind(name), fmt::format("the file of {}, which this command reads", flag)});
  }
  return files;
}

ModelFile named_model(const Arguments& arguments, const Registry& registry) {
  ModelFile file = load_model(arguments.text("--model"), registry);
  if (arguments.has("--layer")) return up_to_layer(file, arguments.text("--layer"), registry);
  return file;
}

LoadedModel open_model(const Arguments& arguments) {
  DeviceChoice device(device_request(arguments));
  const auto file = std::make_shared<ModelFile>(named_model(arguments, load_plugins(arguments)));
  if (arguments.has("--output")) ProtectedFiles::require_absent(arguments.text("--output"));
  if (const AudioSettings* sound = audio::settings_of(file->members.front().preprocessing)) {
    refuse_flags(arguments, {"--keep", "--verbatim", "--steps", "--interval"}, "sound");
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
