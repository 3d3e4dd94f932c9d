#include "config/config.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/key_path.h"
#include "config/yaml.h"
#include "data/data_options.h"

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

/// Where a list is expected, a lone item is a list of one.
void make_list(Value& value) {
  if (value.is_list()) return;
  const Location place = value.location;
  value = value.is_null() ? Value::list() : Value::list({value});
  value.location = place;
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
  if (optimizer.is_null() || (optimizer.is_map() && optimizer.find("type") == nullptr)) return;
  optimizer = resolve_component(optimizer, optimizer_specs(), "optimizer");
}

void check_train(Value& train) {
  train = resolve_options(train, train_specs(), "'train'");
  make_list(*train.find("freeze"));
  if (Value* file = train.find("init_from"); !file->is_null()) make_absolute(*file);
}

}  // namespace

void make_absolute(Value& path) {
  const Location place = path.location;
  const fs::path base = place.line > 0 ? fs::path(place.file).parent_path() : fs::path();
  if (path.text().empty()) throw InputError(place, "The path is empty.");
  // The folder is resolved by the file system, since `..` after a link does not lead where it seems to.
  const fs::path full = fs::absolute(base / path.text());
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(full.parent_path(), error);
  path = (error ? full : folder / full.filename()).string();
  path.location = place;
}

Value read_config(const fs::path& file, std::span<const std::string> settings) {
  Value config = load_yaml(file);
  if (!config.is_null() && !config.is_map()) {
    throw InputError(config.location,
                     fmt::format("A config has keys such as 'data' and 'model', but this is {}.", config.describe()));
  }
  for (const std::string& setting : settings) apply_setting(config, setting);
  return config;
}

Value check_config(const Value& given) {
  if (given.is_map()) check_version(given);
  Value config = resolve_options(given, config_specs(), "the config");

  check_plugins(*config.find("plugins"));

  Value& data = *config.find("data");
  resolve_options(data, data_option_specs(), "'data'");
  for (const char* key : {"validation", "test"}) {
    if (Value* part = data.find(key); part != nullptr && part->is_text() && same_name(part->text(), "none")) *part = 0;
  }
  for_each_data_path(data, make_absolute);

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
    *sweep = resolve_options(*sweep, sweep_specs(), "'sweep'");
  }
  return config;
}

std::vector<fs::path> plugin_libraries(const Value& config) {
  std::vector<fs::path> libraries;
  for (const Value& library : config.at("plugins").items()) {
    std::error_code unknown;
    if (!fs::exists(library.text(), unknown)) {
      throw InputError(library.location, fmt::format("The plugin library '{}' does not exist.", library.text()));
    }
    libraries.emplace_back(library.text());
  }
  return libraries;
}

}  // namespace lamina
