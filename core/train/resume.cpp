#include "train/resume.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/options.h"
#include "base/version.h"
#include "config/config.h"
#include "config/key_path.h"
#include "config/yaml.h"
#include "data/load.h"
#include "prepare/data_options.h"
#include "series/series_kind.h"

namespace lamina {
namespace {

/// Keys that leave the steps done so far valid. Plugin libraries and the starting weights may have moved.
constexpr std::array free_keys = {
    "plugins",     "train.init_from", "train.epochs", "train.patience", "train.checkpoint_seconds", "train.tensorboard",
    "data.memory", "train.refit",     "effort",       "sweep.trials",   "sweep.max_seconds"};
/// These act only after training, unless a sweep or `train.monitor` has scored by them.
constexpr std::array decision_keys = {"calibrate", "threshold", "data.positive"};
/// Keys that change only how results are rounded.
constexpr std::array rounding_keys = {"train.precision", "train.fusion"};

bool is_among(const std::string& path, std::span<const char* const> keys) {
  return std::ranges::any_of(keys, [&](const char* key) { return lies_within(path, key); });
}

std::string describe(const Difference& change) {
  const auto brief = [](const Value& value) {
    return value.is_list() && value.items().size() > 2 ? fmt::format("a list of {}", value.items().size())
                                                       : to_yaml_line(value);
  };
  return fmt::format("{} was {}, and is now {}", change.path, brief(change.before), brief(change.after));
}

bool is_automatic(const Value& section, const std::string& key) {
  const Value& choice = section.at(key);
  return choice.is_null() || (key == "optimizer" && choice.find("type") == nullptr);
}

/// Returns whether the key was pinned. The three sections are alike: as saved, as it was given then, and as it is now.
bool pin(const Value& saved, const Value& given, Value& present, const std::string& key) {
  if (!is_automatic(given, key) || !is_automatic(present, key)) return false;
  Value choice = saved.at(key);
  if (present.at(key).is_map()) {
    for (const Value::Entry& change : present.at(key).entries()) choice.set(change.key, change.value);
  }
  present.set(key, std::move(choice));
  return true;
}

/// Pins the saved automatic model, and the choices that came with it. If the user has changed a key that steers the
/// model, nothing is pinned, so that `check_same_run` reports a different model.
void pin_model(const Value& saved, Value& checked) {
  const auto of = [](const Value& section, const char* key) {
    return section.find(key) != nullptr ? section.at(key) : Value();
  };
  const Value& given = saved.at("checked");
  if (given.at("model") != checked.at("model") || (of(given, "effort") == "quick") != (checked.at("effort") == "quick"))
    return;
  const Value& config = saved.at("config");
  checked.set("model", config.at("model"));
  if (checked.at("calibrate").is_null()) checked.set("calibrate", of(config, "calibrate"));
  if (of(checked.at("data"), "categorical") == of(given.at("data"), "categorical"))
    checked.find("data")->set("categorical", of(config.at("data"), "categorical"));
  for (const char* key : {"normalize", "target_statistics", "future", "static"}) {
    if (of(checked.at("data"), key).is_null()) checked.find("data")->set(key, of(config.at("data"), key));
  }
}

/// The files may move, since their content is compared instead.
Value without_paths(Value config) {
  if (Value* data = config.find("data")) for_each_data_path(*data, [](Value& path) { path = "a file"; });
  return config;
}

/// A plain run records no ranks.
Value machine_of(const Value& identity) {
  Value machine = identity.at("machine");
  if (machine.find("ranks") == nullptr) machine.set("ranks", 1);
  return machine;
}

/// A saved config that does not have the key is of a run that was not streamed.
Value with_chunk_rows(Value config) {
  Value* data = config.find("data");
  if (data != nullptr && data->find("chunk_rows") == nullptr) data->set("chunk_rows", 0);
  return config;
}

void add_data_changes(const Value& saved, const Value& present, std::vector<std::string>& changes) {
  for (const Difference& change : differences(saved.at("rows"), present.at("rows"))) {
    changes.push_back(fmt::format("the data had {} {} rows, and now has {}", to_json(change.before), change.path,
                                  to_json(change.after)));
  }
  // A changed key, such as data.ignore, changes the fingerprint of the same files.
  if (changes.empty() && saved.at("fingerprint") != present.at("fingerprint")) {
    changes.emplace_back("the data files hold other values than they did");
  }
}

void add_plugin_changes(const Value& saved, const Value& present, std::vector<std::string>& changes) {
  for (const Difference& change : differences(saved.at("plugins"), present.at("plugins"))) {
    if (!change.before.is_null() && !change.after.is_null()) changes.push_back("the plugin " + describe(change));
  }
}

/// Adds the version of each plugin that `node` names, at any depth.
void collect_plugins(const Value& node, const Registry& registry, Value& versions) {
  if (node.is_list()) {
    for (const Value& item : node.items()) collect_plugins(item, registry, versions);
  } else if (node.is_map()) {
    for (const Value::Entry& entry : node.entries()) collect_plugins(entry.value, registry, versions);
  } else if (node.is_text()) {
    for (const Plugin& plugin : registry.plugins()) {
      if (plugin.spec.type != node.text()) continue;
      versions.set(plugin.spec.type, fmt::format("{}version {}", plugin.built_in ? "built-in " : "", plugin.version));
    }
  }
}

}  // namespace

Value run_identity(const Value& checked, const Value& config, const Dataset& data, const Registry& registry,
                   const Device& device) {
  Value plugins = Value::map();
  collect_plugins(Value::list({config.at("model"), config.at("loss"), config.at("optimizer")}), registry, plugins);
  const Window* window = series::window_of(data.preprocessing);
  const bool fine_tunes = !config.at("train").at("init_from").is_null();
  return Value::map({{"config", config},
                     {"checked", checked},
                     {"preprocessing", fine_tunes ? to_value(data.preprocessing) : Value()},
                     {"rows", row_counts(data)},
                     {"fingerprint", data.fingerprint},
                     {"plugins", plugins},
                     {"window_version", window != nullptr && window->is_first_version ? 1 : 2},
                     {"machine", Value::map({{"device", device.description()}, {"Lamina", version}})}});
}

bool is_begun_by_1_0(const Value& saved) {
  if (saved.is_null()) return false;
  return saved.find("window_version") == nullptr || saved.at("window_version").integer() < 2;
}

void keep_saved_choices(const Value& saved, Value& checked, DataNeeds& needs) {
  const Value& config = saved.at("config");
  check_config(config);
  const Value& given = saved.at("checked");
  if (is_automatic_model(given.at("model")) && is_automatic_model(checked.at("model"))) pin_model(saved, checked);
  for (const char* key : {"loss", "optimizer", "schedule"}) pin(config, given, checked, key);
  const auto pin_train = [&](const char* key) {
    return pin(config.at("train"), given.at("train"), *checked.find("train"), key);
  };
  // The chunks decide the order of the rows, so another budget or machine must not change them.
  const Value* chunk_rows = checked.at("data").find("chunk_rows");
  if (chunk_rows == nullptr || chunk_rows->is_null())
    checked.find("data")->set("chunk_rows", with_chunk_rows(config).at("data").at("chunk_rows"));
  pin_train("batch_size");
  // Release 1.0.0 had no such key.
  if (config.at("train").find("ema") != nullptr) pin_train("ema");
  needs.is_begun_by_1_0 = is_begun_by_1_0(saved);
  const Value* first_window = given.at("data").find("window");
  if (const Value* window = checked.at("data").find("window");
      window != nullptr && !window->is_null() && first_window != nullptr && *window == *first_window)
    checked.find("data")->set("window", config.at("data").at("window"));
  const Value* factor = given.at("train").find("epoch_factor");
  if ((factor != nullptr ? *factor : Value()) == checked.at("train").at("epoch_factor") && pin_train("epochs")) {
    checked.find("train")->set("epoch_factor", {});
    pin_train("patience");
  }
  if (const Value& preprocessing = saved.at("preprocessing"); !preprocessing.is_null()) {
    needs.inherited = std::make_shared<const Preprocessing>(preprocessing_from_value(preprocessing));
  }
}

void keep_saved_sweep_choices(const Value& saved, Value& given) {
  const Value& config = saved.at("config");
  const Value* sweep = config.find("sweep");
  if (sweep == nullptr) return;
  if (check_config(given).at("sweep").at("round_size").is_null())
    given.find("sweep")->set("round_size", sweep->at("round_size"));
  // Release 1.0.0 had no portfolios, and its only automatic model was the plain one on standard scaling.
  if (sweep->find("portfolio") != nullptr || !is_automatic_model(check_config(given).at("model"))) return;
  given.set("effort", "quick");
  Value& data = *given.find("data");
  const Value* normalize = config.at("data").find("normalize");
  if (normalize != nullptr && (data.find("normalize") == nullptr || data.at("normalize").is_null()))
    data.set("normalize", *normalize);
}

void check_same_run(const Value& saved, const Value& present, const Location& place) {
  std::vector<std::string> changes, roundings;
  add_plugin_changes(saved, present, changes);
  const bool has_scored = saved.find("search") != nullptr || !present.at("config").at("train").at("monitor").is_null();
  const Value before = without_paths(with_chunk_rows(saved.at("config")));
  for (const Difference& change : differences(before, without_paths(present.at("config")))) {
    if (is_among(change.path, free_keys)) continue;
    if (is_among(change.path, decision_keys) && !has_scored) continue;
    // fp64 reads the data more exactly too, so it is another run.
    const bool only_rounds = is_among(change.path, rounding_keys) && change.before != "fp64" && change.after != "fp64";
    (only_rounds ? roundings : changes).push_back(describe(change));
  }
  add_data_changes(saved, present, changes);
  if (!changes.empty()) {
    throw InputError(
        place, fmt::format("Cannot resume, since this is not the run that was saved:\n  {}\nUndo the change, or train "
                           "into a new folder; train.init_from can start that run from these weights.",
                           join(changes, "\n  ")));
  }
  for (const Difference& change : differences(machine_of(saved), machine_of(present)))
    roundings.push_back(describe(change));
  if (!roundings.empty()) {
    warn(fmt::format("The result may differ by rounding from that of a run left alone: {}.", join(roundings, "; ")));
  }
}

void check_same_as_leader(const Value& leaders, const Value& own) {
  const auto comparable = [](const Value& identity) {
    return Value::map({{"Lamina", identity.at("machine").at("Lamina")},
                       {"plugins", identity.at("plugins")},
                       {"rows", identity.at("rows")},
                       {"config", without_paths(identity.at("config"))}});
  };
  for (const Difference& change : differences(comparable(leaders), comparable(own))) {
    if (is_among(change.path, std::array{"config.plugins", "config.train.init_from", "config.data.memory"})) continue;
    throw InputError(fmt::format("This is not the run of rank 0: {} is {} there, and {} here.", change.path,
                                 to_yaml_line(change.before), to_yaml_line(change.after)));
  }
  if (leaders.at("fingerprint") != own.at("fingerprint"))
    throw InputError("The data files hold other values than those of rank 0.");
}

void announce_resume(const Value& saved, const Recipe& recipe, const TrialProgress& progress) {
  if (progress.steps > recipe.epochs * recipe.steps_per_epoch) {
    throw InputError(recipe.config.at("train").at("epochs").location,
                     fmt::format("Cannot resume with {} epochs, since the run is past that point: {} are done.",
                                 recipe.epochs, progress.epochs()));
  }
  notice(fmt::format("Resuming after step {}, with {} of {} epochs done.", progress.steps, progress.epochs(),
                     recipe.epochs));
  const Value& config = saved.at("config");
  const std::int64_t epochs_before = config.at("train").at("epochs").integer();
  if (epochs_before == recipe.epochs) return;

  const std::string& type = recipe.config.at("schedule").at("type").text();
  std::string effect = fmt::format("The {} schedule does not depend on that, and goes on as before.", type);
  if (recipe.schedule.spans_the_run()) {
    const Schedule before(recipe.config.at("schedule"), recipe.steps_per_epoch, epochs_before);
    effect = fmt::format("The {} schedule now spans {} epochs, so the rate jumps from {:.3g} to {:.3g}.", type,
                         recipe.epochs, before.at(progress.steps).apply(recipe.rates).lr,
                         recipe.schedule.at(progress.steps).apply(recipe.rates).lr);
  }
  notice(fmt::format("train.epochs was {}, and is now {}. {}", epochs_before, recipe.epochs, effect));
}

Value row_counts(const Dataset& data) {
  return Value::map(
      {{"train", data.train.count()}, {"validation", data.validation.count()}, {"test", data.test.count()}});
}

}  // namespace lamina
