#include "model/model_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "base/log.h"
#include "data/load.h"
#include "model/feature_tensor.h"
#include "model/safetensors.h"
#include "prepare/data_kind.h"
#include "prepare/named_inputs.h"
#include "series/series_kind.h"

namespace lamina {
namespace {

constexpr const char* format_name = "lamina-model";
/// Version 2 has the members' weights, further steps of preprocessing and further kinds of window, which a reader of
/// version 1 would pass over. A file that needs none is written as version 1.
constexpr int format_version = 2;

/// A lone model has no prefix, so that its tensors have PyTorch's names.
std::string member_prefix(std::int64_t member, std::int64_t members) {
  return members == 1 ? "" : fmt::format("members.{}.", member);
}

Value plugins_of(const ModelFile& content) {
  Value plugins = Value::map();
  const auto record = [&](const Plugin& plugin) {
    plugins.set(plugin.spec.type, Value::map({{"version", plugin.version}, {"built_in", plugin.built_in}}));
  };
  for (const TrainedModel& member : content.members) {
    for (const Layer& layer : member.model->layers) {
      if (layer.runs.empty()) record(layer.plugin);
    }
    for (const Head& head : member.model->heads) record(head.loss.plugin);
  }
  return plugins;
}

void check_plugins(const TensorFile& file, const Registry& registry) {
  const Value recorded = file.json("plugins");
  for (const Value::Entry& entry : recorded.entries()) {
    const auto loaded = std::ranges::find_if(registry.plugins(), [&](const Plugin& plugin) {
      return !plugin.is_optimizer() && same_name(plugin.spec.type, entry.key);
    });
    const bool is_missing = loaded == registry.plugins().end();
    if (is_missing || (loaded->built_in && !entry.value.at("built_in").boolean())) {
      throw InputError(
          file.place(),
          fmt::format("The model uses the plugin '{}'{}, which is not loaded. Name its library with "
                      "{}, or its folder in LAMINA_PLUGIN_PATH.",
                      entry.key, is_missing ? "" : " (not the built-in of that name)", option_name("plugin")));
    }
    const std::int64_t version = entry.value.at("version").integer();
    if (loaded->version != version) {
      warn(fmt::format("The model was trained with version {} of the plugin '{}', and version {} is loaded.", version,
                       entry.key, loaded->version));
    }
  }
}

/// Target statistics are large, so a member that shares those of an earlier one names that member and has no copy.
std::string stored_preprocessing_of(const ModelFile& content, std::int64_t member, const Preprocessing& own) {
  const auto earlier = std::span(content.members).first(member);
  const auto twin = std::ranges::find(earlier, own.statistics,
                                      [](const TrainedModel& each) { return each.preprocessing.statistics; });
  if (!own.statistics || twin == earlier.end()) return to_json(to_value(own));
  Value stored = Value::map({{"like_member", twin - earlier.begin()}});
  own.calibration.store(stored);
  return to_json(stored);
}

Preprocessing load_preprocessing(const Value& stored, std::span<const TrainedModel> earlier) {
  const Value* twin = stored.find("like_member");
  if (twin == nullptr) return preprocessing_from_value(stored);
  require_valid(twin->integer() >= 0 && twin->integer() < std::ssize(earlier), stored, "a member's number");
  Preprocessing preprocessing = earlier[twin->integer()].preprocessing;
  preprocessing.calibration = Calibration::from_value(stored, preprocessing.classes.size());
  return preprocessing;
}

TrainedModel load_member(const TensorFile& file, const std::string& prefix, const Registry& registry,
                         std::span<const TrainedModel> earlier) {
  TrainedModel member;
  member.preprocessing =
      with_feature_tensor(load_preprocessing(file.json(prefix + "preprocessing"), earlier), file, prefix);
  member.model =
      std::make_shared<Model>(build_model(registry, file.json(prefix + "layers"), file.json(prefix + "loss"),
                                          member.preprocessing.shape(), {}, input_finder(member.preprocessing)));
  for (const TensorInfo& tensor : member.model->tensors)
    member.weights.push_back(file.values(prefix + tensor.name, tensor.shape));
  if (const std::string key = prefix + "ensemble_weight"; file.metadata().find(key) != nullptr) {
    member.ensemble_weight = file.json(key).number();
    if (member.ensemble_weight <= 0)
      throw InputError(file.place(), "The file is damaged: " + key + " is not positive.");
  }
  if (const std::string key = prefix + "forecast_errors"; file.metadata().find(key) != nullptr)
    member.forecast_errors = file.json(key);
  return member;
}

}  // namespace

InputFinder input_finder(const Preprocessing& preprocessing) {
  if (preprocessing.kind->needs_all_rows() != nullptr) return {};
  return [&preprocessing](std::span<const Value> names) { return inputs_of_columns(preprocessing, names); };
}

bool ModelFile::is_weighted() const {
  return std::ranges::any_of(members, [](const TrainedModel& member) { return member.ensemble_weight != 1; });
}

std::string serialize(const ModelFile& content) {
  const std::int64_t members = std::ssize(content.members);
  const bool has_version_2_window = std::ranges::any_of(content.members, [](const TrainedModel& member) {
    const Window* window = series::window_of(member.preprocessing);
    return window != nullptr && !window->suits_first_release();
  });
  std::vector<SplitFeatures> split;
  for (const TrainedModel& member : content.members) split.emplace_back(member.preprocessing);
  TensorWriter writer;
  writer.set_metadata("format", format_name);
  const bool is_version_2 =
      content.is_weighted() || has_version_2_window ||
      std::ranges::any_of(split, [](const SplitFeatures& each) { return !each.rows.empty(); }) ||
      std::ranges::any_of(content.members, &Preprocessing::needs_version_2, &TrainedModel::preprocessing);
  writer.set_metadata("format_version", std::to_string(is_version_2 ? format_version : 1));
  writer.set_metadata("precision", content.fp64 ? "fp64" : "fp32");
  writer.set_metadata("members", std::to_string(members));
  writer.set_metadata("plugins", to_json(plugins_of(content)));
  if (!content.intervals.is_null()) writer.set_metadata("intervals", to_json(content.intervals));
  for (std::int64_t m = 0; m < members; ++m) {
    const std::string prefix = member_prefix(m, members);
    const auto& [model, weights, preprocessing, ensemble_weight, forecast_errors] = content.members[m];
    if (content.is_weighted()) writer.set_metadata(prefix + "ensemble_weight", to_json(ensemble_weight));
    writer.set_metadata(prefix + "layers", to_json(model->layers_config));
    writer.set_metadata(prefix + "loss", to_json(model->loss_config));
    writer.set_metadata(prefix + "preprocessing", stored_preprocessing_of(content, m, split[m].rest));
    split[m].add_to(writer, prefix);
    if (!forecast_errors.is_null()) writer.set_metadata(prefix + "forecast_errors", to_json(forecast_errors));
    for (std::size_t t = 0; t < weights.size(); ++t) {
      writer.add(prefix + model->tensors[t].name, model->tensors[t].shape, weights[t], content.fp64);
    }
  }
  return writer.bytes();
}

void save_model(const std::filesystem::path& path, const ModelFile& content) { write_file(path, serialize(content)); }

std::filesystem::path model_file_at(const std::filesystem::path& path) {
  std::error_code unknown;
  return std::filesystem::is_directory(path, unknown) ? path / "model.safetensors" : path;
}

ModelFile load_model(const std::filesystem::path& path, const Registry& registry) {
  std::error_code unknown;
  const bool is_empty_folder =
      std::filesystem::is_directory(path, unknown) && !std::filesystem::exists(model_file_at(path), unknown);
  if (is_empty_folder || path.extension() == ".yaml" || path.extension() == ".yml") {
    throw InputError({path.string()}, fmt::format("{}. Name the folder of a run that has finished, or its model file.",
                                                  is_empty_folder ? "This folder holds no model.safetensors"
                                                                  : "This is a config, not a model"));
  }
  return load_model(TensorFile(model_file_at(path)), registry);
}

ModelFile load_model(const TensorFile& file, const Registry& registry) {
  file.require_format(format_name, format_version);
  check_plugins(file, registry);
  const std::int64_t members = file.json("members").integer();
  if (members < 1) throw InputError(file.place(), "The file is damaged: it holds no model.");
  ModelFile content;
  content.fp64 = file.metadata().at("precision").text() == "fp64";
  for (std::int64_t m = 0; m < members; ++m)
    content.members.push_back(load_member(file, member_prefix(m, members), registry, content.members));
  if (file.metadata().find("intervals") != nullptr) content.intervals = file.json("intervals");
  return content;
}

std::optional<Preprocessing> stored_preprocessing(const TensorFile& file) {
  if (file.metadata().find("preprocessing") == nullptr) return std::nullopt;
  file.require_format(format_name, format_version);
  return with_feature_tensor(preprocessing_from_value(file.json("preprocessing")), file, "");
}

}  // namespace lamina
