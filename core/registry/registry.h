#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "base/options.h"

struct LaminaPlugin;

namespace lamina {

/// The most outputs that a layer may have.
inline constexpr int max_layer_width = 1 << 24;

/// One type of layer, loss or optimizer. Its library stays loaded until the process ends.
struct Plugin {
  ComponentSpec spec;
  /// "pointwise", "row", "embedding", "general", "loss" or "optimizer".
  std::string kind;
  int version = 1;
  std::filesystem::path library;
  bool built_in = false;
  const LaminaPlugin* abi = nullptr;

  bool is_loss() const { return kind == "loss"; }
  bool is_optimizer() const { return kind == "optimizer"; }
  /// What a config calls it: "layer", "loss" or "optimizer".
  std::string role() const { return is_loss() || is_optimizer() ? kind : "layer"; }
  bool has_option(std::string_view name) const;
};

/// The names of the values that an optimizer keeps for each weight.
std::vector<std::string> state_names_of(const Plugin& optimizer);

/// Opens one library and checks its ABI.
std::vector<Plugin> load_library(const std::filesystem::path& library);

/// The folders of the built-in plugins, found from the place of the running program.
std::vector<std::filesystem::path> built_in_plugin_folders();

class Registry {
 public:
  /// Loads the built-in folders, the folders in LAMINA_PLUGIN_PATH, those of the `Context`, and then `libraries`.
  explicit Registry(std::span<const std::filesystem::path> libraries = {},
                    const std::vector<std::filesystem::path>& built_in = built_in_plugin_folders());

  /// Sorted by name.
  const std::vector<Plugin>& plugins() const { return plugins_; }

  /// The plugin that `T` or `{type: T, ...}` names. `others` are further layers, for where no plugin has that name.
  const Plugin& layer(const Value& component, std::span<const Plugin> others = {}) const;
  const Plugin& loss(const Value& component) const;
  const Plugin& optimizer(const Value& component) const;

 private:
  const Plugin& find(const Value& component, const std::string& role, std::span<const Plugin> others) const;

  std::vector<Plugin> plugins_;
};

}  // namespace lamina
