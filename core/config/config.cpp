#include "config/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "config/key_path.h"
#include "prepare/data_options.h"

namespace lamina {
namespace {

namespace fs = std::filesystem;

constexpr int config_version = 1;

/// Comes before any other check, since a newer format's keys would otherwise be reported as mistakes.
void check_version(const Value& given) {
  const Value* version = given.find("version");
  if (version == nullptr || !version->is_number() || version->number() <= config_version) return;
  throw InputError(version->location,
                   fmt::format("The config has format version {}, and this Lamina reads up to version {}. "
                               "Use a newer Lamina.",
                               version->number(), config_version));
}

bool declares(std::span<const OptionSpec> specs, const std::string& key) {
  return std::ranges::find(specs, key, &OptionSpec::name) != specs.end();
}

/// The section that has this key, or nothing.
std::string section_with(const std::string& key) {
  if (declares(data_option_specs(), key)) return "data";
  if (declares(train_specs(), key)) return "train";
  if (declares(sweep_specs(), key)) return "sweep";
  // The plugins are not loaded yet, so the optimizers' options are not known, and the common ones are listed here.
  constexpr std::array usual = {"lr", "momentum", "weight_decay", "betas", "eps", "nesterov", "form", "groups"};
  return std::ranges::count(usual, key) > 0 ? "optimizer" : "";
}

/// As `resolve_options`, but for a key in the wrong section, as a lost indent causes, the error names the right one.
Value resolve_section(const Value& given, std::span<const OptionSpec> specs, std::string_view owner) {
  for (const Value::Entry& entry : given.is_map() ? std::span(given.entries()) : std::span<const Value::Entry>()) {
    if (declares(specs, entry.key)) continue;
    const std::string home = section_with(entry.key);
    if (home.empty() && !declares(config_specs(), entry.key)) continue;
    const std::string place = declares(config_specs(), entry.key)
                                  ? "at the top level"
                                  : fmt::format("under '{0}', as {0}.{1}", home, entry.key);
    throw InputError(entry.key_location,
                     fmt::format("Unknown key '{}' in {}. It belongs {}.", entry.key, owner, place));
  }
  return resolve_options(given, specs, owner);
}

void check_held_out(Value& part) {
  if (!part.is_text()) return;
  if (part.text().ends_with('%')) throw InputError(part.location, "Write a share as a fraction, such as 0.2 for 20%.");
  if (same_name(part.text(), "none")) part = 0;
}

/// Expands a leading `~/`. A shell does not do that in a config file, nor after `--set KEY=`.
fs::path with_home(const std::string& path) {
  const char* home = std::getenv("HOME");
  return home != nullptr && path.starts_with("~/") ? home + path.substr(1) : path;
}

/// Where a list is expected, a lone item is a list of one.
void make_list(Value& value) {
  if (value.is_list()) return;
  const Location place = value.location;
  value = value.is_null() ? Value::list() : Value::list({value});
  value.location = place;
}

/// The model file and the checkpoint keep the `data` section as JSON, which has no NaN or infinity.
void require_finite(const Value& node) {
  if (node.is_list()) std::ranges::for_each(node.items(), require_finite);
  if (node.is_map()) std::ranges::for_each(node.entries(), require_finite, &Value::Entry::value);
  if (!node.is_number() || std::isfinite(node.number())) return;
  throw InputError(node.location,
                   "A number in 'data' must be a finite number. Leave this one out, or quote it as text.");
}

void check_plugins(Value& plugins) {
  make_list(plugins);
  Value distinct = Value::list();
  for (Value& library : plugins.items()) {
    make_absolute(library);
    if (std::ranges::find(distinct.items(), library) == distinct.items().end()) distinct.push_back(library);
  }
  plugins = std::move(distinct);
}

void check_optimizer(Value& optimizer) {
  if (optimizer.is_null() || optimizer.is_map()) return;
  const Location place = optimizer.location;
  optimizer = Value::map({{"type", optimizer, place}});
  optimizer.location = place;
}

void check_train(Value& train) {
  train = resolve_section(train, train_specs(), "'train'");
  make_list(*train.find("freeze"));
  if (!train.at("epoch_factor").is_null() && !train.at("epochs").is_null())
    throw InputError(train.at("epoch_factor").location, "'epoch_factor' is for automatic epochs, and 'epochs' is set.");
  if (Value* file = train.find("init_from"); !file->is_null()) make_absolute(*file);
}

void check_model(const Value& config) {
  const Value& effort = config.at("effort");
  if (is_automatic_model(config.at("model"))) {
    resolve_options(config.at("model"), automatic_model_specs(), "'model', which is not a list of layers");
  } else if (!effort.is_null() && effort != "normal") {
    throw InputError(effort.location, "'effort' chooses the layers, and the config lists its own. Leave one out.");
  }
}

}  // namespace

bool is_automatic_model(const Value& model) {
  return model.is_null() || (model.is_map() && model.find("type") == nullptr && model.find("layers") == nullptr);
}

void make_absolute(Value& path) {
  const Location place = path.location;
  const fs::path base = place.line > 0 ? fs::path(place.file).parent_path() : fs::path();
  if (path.text().empty()) throw InputError(place, "The path is empty.");
  // The folder is resolved by the file system, since `..` after a link does not lead where it seems to.
  const fs::path full = fs::absolute(base / with_home(path.text()));
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(full.parent_path(), error);
  path = (error ? full : folder / full.filename()).string();
  path.location = place;
}

Value with_settings(Value config, std::span<const std::string> settings) {
  if (!config.is_null() && !config.is_map()) {
    throw InputError(config.location,
                     fmt::format("A config has keys such as 'data' and 'model', but this is {}.", config.describe()));
  }
  for (const std::string& setting : settings) apply_setting(config, setting);
  return config;
}

Value check_config(const Value& given) {
  if (given.is_map()) check_version(given);
  Value config = resolve_section(given, config_specs(), "the config");

  check_plugins(*config.find("plugins"));

  Value& data = *config.find("data");
  resolve_section(data, data_option_specs(), "'data'");
  require_finite(data);
  for (const char* key : {"validation", "test"}) {
    if (Value* part = data.find(key); part != nullptr) check_held_out(*part);
  }
  for_each_data_path(data, make_absolute);

  check_model(config);
  check_optimizer(*config.find("optimizer"));
  if (Value* schedule = config.find("schedule"); !schedule->is_null()) {
    *schedule = resolve_component(*schedule, schedule_specs(), "schedule");
  }
  if (Value* pretrain = config.find("pretrain"); !pretrain->is_null()) {
    *pretrain = resolve_options(*pretrain, pretrain_specs(), "'pretrain'");
  }
  check_train(*config.find("train"));
  if (Value* sweep = config.find("sweep"); sweep->is_null()) {
    config.erase("sweep");
  } else {
    *sweep = resolve_section(*sweep, sweep_specs(), "'sweep'");
    if (const Value& refit = config.at("train").at("refit"); refit == true)
      throw InputError(refit.location, "A sweep does not refit. With sweep.folds every row trains some of its models.");
  }
  return config;
}

std::vector<fs::path> plugin_libraries(const Value& config) {
  std::vector<fs::path> libraries;
  for (const Value& library : config.at("plugins").items()) {
    std::error_code unknown;
    if (!fs::exists(library.text(), unknown)) {
      throw InputError(
          library.location,
          fmt::format("The plugin library '{}' does not exist. If it is not built yet, run make in its folder.",
                      library.text()));
    }
    libraries.emplace_back(library.text());
  }
  return libraries;
}

}  // namespace lamina
