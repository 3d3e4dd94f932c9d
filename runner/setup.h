#pragma once

#include <vector>

#include "arguments.h"
#include "device_choice.h"
#include "train/recipe.h"

namespace lamina {

/// --config, --set and --device.
std::vector<Flag> config_flags();

/// The built-in plugins and those of --plugin, for a command without a config.
Registry load_plugins(const Arguments& arguments);

/// A config that has been read and checked, with its plugins loaded and its device opening.
struct Setup {
  explicit Setup(const Arguments& arguments);

  /// `saved` is the identity of a run that is being resumed, or null.
  Dataset load_data(const Value& saved = {});
  Recipe make_recipe(const Dataset& data);

  DeviceChoice device;
  /// As the user wrote it, with --set applied and the libraries of --plugin added.
  Value given;
  Value config;
  Registry registry;
  DataNeeds needs;
};

}  // namespace lamina
