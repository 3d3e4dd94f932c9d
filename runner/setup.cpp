#include "setup.h"

#include "base/log.h"
#include "config/config.h"
#include "train/resume.h"
#include "train/starting_weights.h"

namespace lamina {
namespace {

/// A run's `config.yaml` must repeat the run, so the libraries of --plugin become part of the config.
Value config_with_plugins(const Arguments& arguments) {
  if (!arguments.has("--config")) throw InputError("Name a config with --config FILE. See --help.");
  Value config = read_config(arguments.text("--config"), arguments.all("--set"));
  if (!arguments.has("--plugin")) return config;
  Value plugins = check_config(config).at("plugins");
  for (const std::string& library : arguments.all("--plugin")) {
    plugins.push_back(library);
    plugins.items().back().location = {"--plugin " + library};
  }
  config.set("plugins", std::move(plugins));
  return config;
}

}  // namespace

std::vector<Flag> config_flags() {
  return {{"--config", "FILE", "The YAML config"},
          {"--set", "KEY=VALUE", "Change a key of the config, such as optimizer.lr=0.01", Flag::Count::repeated},
          device_flag()};
}

Registry load_plugins(const Arguments& arguments) {
  const std::vector<std::string> names = arguments.all("--plugin");
  return Registry(std::vector<std::filesystem::path>(names.begin(), names.end()));
}

std::unique_ptr<RunFolder> open_named_folder(const Arguments& arguments) {
  if (!arguments.has("--out")) return nullptr;
  return std::make_unique<RunFolder>(arguments.text("--out"), arguments.has("--resume"));
}

std::unique_ptr<Checkpoint> open_checkpoint(const Arguments& arguments, const RunFolder* folder) {
  if (!arguments.has("--resume")) return nullptr;
  if (std::filesystem::exists(folder->checkpoint())) return std::make_unique<Checkpoint>(folder->checkpoint());
  notice("Nothing was saved in '" + folder->path().string() + "' yet, so the run starts afresh.");
  return nullptr;
}

Setup::Setup(const Arguments& arguments)
    : device(arguments),
      given(config_with_plugins(arguments)),
      config(check_config(given)),
      registry(plugin_libraries(config)),
      needs(data_needs(registry, config)) {}

Dataset Setup::load_data(const Value& saved) {
  if (!saved.is_null() && saved.find("search") != nullptr) {
    throw InputError(saved.location, "Cannot resume as a single run, since this is a sweep.");
  }
  saved.is_null() ? add_starting_needs(config, needs) : keep_saved_choices(saved, config, needs);
  return lamina::load_data(config.at("data"), needs);
}

std::function<Precision()> Setup::automatic_precision() {
  return [this] { return device.get().preferred_precision(); };
}

Recipe Setup::make_recipe(const Dataset& data) {
  return lamina::make_recipe(registry, config, data, device.get().preferred_precision());
}

}  // namespace lamina
