#pragma once

#include <lamina/abi.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/model.h"

namespace lamina {

/// What the schedule gives one trial for one step.
struct Rates {
  double lr = 0;
  /// The optimizer's momentum, or its first beta.
  double momentum = 0;
};

/// An optimizer plugin with its options, for the tensors of one model.
struct Optimizer {
  /// The settings of some tensors. The first group has all that `optimizer.groups` does not name.
  struct Group {
    double lr_scale = 1;
    /// The plugin's own object, and the numbers that it was made from, in the order of its options.
    std::shared_ptr<void> instance;
    std::vector<double> numbers;
  };

  Plugin plugin;
  /// The full form of its component.
  Value options;
  /// The rates that its options give, before the schedule changes them.
  Rates rates;
  bool has_momentum = false;
  /// It keeps a value under each of these names for each weight.
  std::vector<std::string> state_names;
  std::vector<Group> groups;
  /// The group of each of `Model::tensors`.
  std::vector<int> tensor_groups;
  /// The tensors that step along an orthogonalized direction. A shared tensor has its owner's settings.
  std::map<int, LaminaNewtonSchulz> orthogonalized;

  /// Applies one of the plugin's formulas to some weights of a group. `call.lr` is before the group's scale.
  void update(int group, LaminaUpdate call) const;
};

/// The plugin's options, and `groups` unless it has an option of that name.
ComponentSpec optimizer_spec(const Plugin& plugin);
/// The keys of an entry of `groups`.
std::span<const OptionSpec> optimizer_group_specs();

/// Checks all that needs no model, and returns the full form.
Value resolve_optimizer(const Registry& registry, const Value& component);

Optimizer build_optimizer(const Registry& registry, const Value& component, const Model& model);

/// Whether a weight of 0 stays 0 while its gradient is 0, as the padding of a GPU's tensors must.
bool keeps_zeros(const Optimizer& optimizer, bool fp64);

/// Equal for optimizers that differ only in what may differ between the trials of one job.
std::string structure_key(const Optimizer& optimizer);

}  // namespace lamina
