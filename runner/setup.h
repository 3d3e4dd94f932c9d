#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "arguments.h"
#include "device_choice.h"
#include "train/checkpoint.h"
#include "train/recipe.h"
#include "train/run_folder.h"

namespace lamina {

/// --config, --set and --device.
std::vector<Flag> config_flags();

/// The built-in plugins and those of --plugin, for a command without a config.
Registry load_plugins(const Arguments& arguments);

/// The folder of --out, locked before the data is read. Without --out it is null: a new one is made only once all input
/// has proved valid.
std::unique_ptr<RunFolder> open_named_folder(const Arguments& arguments);

/// The checkpoint that --resume goes on from, or null.
std::unique_ptr<Checkpoint> open_checkpoint(const Arguments& arguments, const RunFolder* folder);

/// A config that has been read and checked, with its plugins loaded and its device opening.
struct Setup {
  explicit Setup(const Arguments& arguments);

  /// `saved` is the identity of a run that is being resumed, or null.
  Dataset load_data(const Value& saved = {});
  Recipe make_recipe(const Dataset& data);

  bool is_sweep() const { return config.find("sweep") != nullptr; }
  /// Waits for the device only once the data is read.
  std::function<Precision()> automatic_precision();

  DeviceChoice device;
  /// As the user wrote it, with --set applied and the libraries of --plugin added.
  Value given;
  Value config;
  Registry registry;
  DataNeeds needs;
};

}  // namespace lamina
