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
/// has proved valid. Only rank 0 has one.
std::unique_ptr<RunFolder> open_named_folder(const Arguments& arguments);

/// The checkpoint that --resume goes on from, or null.
std::unique_ptr<Checkpoint> open_checkpoint(const Arguments& arguments, const RunFolder* folder);

/// The same for every rank of a team. Rank 0 reads it, and the others have no `folder`.
std::unique_ptr<Checkpoint> share_checkpoint(const Arguments& arguments, const RunFolder* folder);

/// Adds the number of ranks to a run's identity. A rank whose data, settings or plugins are not rank 0's is refused.
Value agree_on_identity(Value identity);

/// A config that has been read and checked, with its plugins loaded and its device opening.
struct Setup {
  /// `is_on_all_ranks` where every rank of a team makes one.
  explicit Setup(const Arguments& arguments, bool is_on_all_ranks = false);

  /// `saved` is the identity of a run that is being resumed, or null.
  Dataset load_data(const Value& saved = {});
  /// On all ranks, it trains data-parallel.
  Recipe make_recipe(const Dataset& data);

  bool is_sweep() const { return config.find("sweep") != nullptr; }
  /// Waits for the device only once the data is read.
  std::function<Precision()> automatic_precision();

  bool is_on_all_ranks;
  DeviceChoice device;
  /// As the user wrote it, with --set applied and the libraries of --plugin added.
  Value given;
  Value config;
  Registry registry;
  DataNeeds needs;
};

}  // namespace lamina
