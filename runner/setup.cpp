#include "setup.h"

#include "base/files.h"
#include "base/log.h"
#include "config/config.h"
#include "data/load.h"
#include "team.h"
#include "train/resume.h"
#include "train/starting_weights.h"

namespace lamina {
namespace {

/// A run's `config.yaml` must repeat the run, so the libraries of --plugin become part of the config.
Value config_with_plugins(const Arguments& arguments, bool is_on_all_ranks) {
  if (!arguments.has("--config")) throw InputError("Name a config with --config FILE. See --help.");
  // Other machines may not see the file, which for --resume lies in the run folder.
  Value config = leads() ? read_config(arguments.text("--config"), arguments.all("--set")) : Value();
  if (is_on_all_ranks) share_from_leader(config);
  if (!arguments.has("--plugin")) return config;
  Value plugins = check_config(config).at("plugins");
  for (const std::string& library : arguments.all("--plugin")) {
    plugins.push_back(library);
    plugins.items().back().location = {"--plugin " + library};
  }
  config.set("plugins", std::move(plugins));
  return config;
}

bool has_checkpoint(const RunFolder& folder) {
  if (std::filesystem::exists(folder.checkpoint())) return true;
  notice("Nothing was saved in '" + folder.path().string() + "' yet, so the run starts afresh.");
  return false;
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
  if (!arguments.has("--out") || !leads()) return nullptr;
  return std::make_unique<RunFolder>(arguments.text("--out"), arguments.has("--resume"));
}

std::unique_ptr<Checkpoint> open_checkpoint(const Arguments& arguments, const RunFolder* folder) {
  if (!arguments.has("--resume") || !has_checkpoint(*folder)) return nullptr;
  return std::make_unique<Checkpoint>(folder->checkpoint());
}

std::unique_ptr<Checkpoint> share_checkpoint(const Arguments& arguments, const RunFolder* folder) {
  if (!arguments.has("--resume")) return nullptr;
  Value name = leads() && has_checkpoint(*folder) ? folder->checkpoint().string() : Value();
  share_from_leader(name);
  if (name.is_null()) return nullptr;
  std::string bytes = leads() ? read_file(name.text()) : "";
  share_from_leader(bytes);
  return std::make_unique<Checkpoint>(TensorFile(Location{name.text()}, std::move(bytes)));
}

Value agree_on_identity(Value identity) {
  if (team() == nullptr) return identity;
  identity.find("machine")->set("ranks", team_size());
  Value leaders = identity;
  share_from_leader(leaders);
  check_same_as_leader(leaders, identity);
  // No rank goes on, and none writes, before all have passed.
  team()->agree(0);
  return identity;
}

Setup::Setup(const Arguments& arguments, bool is_on_all_ranks)
    : is_on_all_ranks(is_on_all_ranks),
      device(arguments),
      given(config_with_plugins(arguments, is_on_all_ranks)),
      config(check_config(given)),
      registry(plugin_libraries(config)),
      needs(data_needs(registry, config)) {
  const auto gpu_bytes = [&] { return device.get().id() == "cpu" ? 0 : device.get().total_bytes(); };
  if (const Value memory = budget_for_gpu(config.at("data"), needs, gpu_bytes); !memory.is_null()) {
    for (Value* tree : {&given, &config}) tree->find("data")->set("memory", memory);
  }
}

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
  Recipe recipe = lamina::make_recipe(registry, config, data, device.get().preferred_precision());
  if (!is_on_all_ranks || team() == nullptr) return recipe;
  const bool is_cpu = device.get().id() == "cpu";
  if (team()->agree(is_cpu ? 1 : 0) != (is_cpu ? 1 : 0)) {
    throw InputError("One run cannot train on both CPUs and GPUs, and rank 0 has the other kind. Set --device.");
  }
  recipe.job.ranks = team();
  return recipe;
}

}  // namespace lamina
