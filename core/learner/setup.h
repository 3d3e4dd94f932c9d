#pragma once

#include <filesystem>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "learner/device_choice.h"
#include "ranks/group.h"
#include "sweep/study.h"
#include "train/recipe.h"

namespace lamina {

/// A config, and where it is to run.
struct SetupRequest {
  /// A YAML file. It is not read where `config` is given.
  std::filesystem::path config_file = {};
  std::optional<Value> config = {};
  /// Changes to the config, each as KEY=VALUE.
  std::vector<std::string> settings = {};
  /// Libraries to add to the config's `plugins`.
  std::vector<std::string> plugins = {};
  /// The tables that the config may name as `memory:NAME`.
  tables::MemoryTables tables = {};
  DeviceRequest device = {};
  /// Each of these ranks must make the same request.
  RankGroup group = {};
};

/// A config that has been read and checked, with its plugins loaded and its device opening.
class Setup {
 public:
  explicit Setup(const SetupRequest& request);

  bool is_sweep() const { return config.find("sweep") != nullptr; }

  /// For a single run. `saved` is the identity of a run that is being resumed, or null. With `compiles_ahead`, a
  /// GPU's kernels compile while a large table is read.
  Dataset load_data(const Value& saved = {}, bool compiles_ahead = false);
  /// Where the group has several ranks, the recipe trains data-parallel.
  Recipe make_recipe(const Dataset& data);

  /// For a sweep. It waits for the device only once the data is read, and must not outlive this setup.
  std::unique_ptr<Study> make_study(const Value& saved = {});

  /// Adds the number of ranks to a run's identity. A rank whose data, settings or plugins are not rank 0's is refused.
  Value agree_on_identity(Value identity) const;

  RankGroup group;
  DeviceChoice device;
  /// As the user wrote it, with the request's settings and plugins.
  Value given;
  Value config;
  Registry registry;

 private:
  /// Guesses the job from a large table's first rows, and starts to compile its kernels in the background.
  void start_compiling();

  DataNeeds needs_;
  /// It is declared last so that it is waited for first, while the device and the plugins that it uses still exist.
  std::future<void> compiling_;
};

}  // namespace lamina
