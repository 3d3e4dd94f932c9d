#include "registry/registry.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/context.h"
#include "base/installation.h"
#include "base/log.h"

namespace lamina {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> libraries_in(const fs::path& folder) {
  std::vector<fs::path> libraries;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) {
    if (entry.path().extension() == ".so") libraries.push_back(entry.path());
  }
  std::sort(libraries.begin(), libraries.end());
  return libraries;
}

std::vector<fs::path> user_libraries(std::span<const fs::path> named) {
  std::vector<fs::path> libraries;
  const char* variable = std::getenv("LAMINA_PLUGIN_PATH");
  std::istringstream folders(variable != nullptr ? variable : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (folder.empty()) continue;
    std::error_code ignored;
    if (!fs::is_directory(folder, ignored))
      warn(fmt::format("LAMINA_PLUGIN_PATH names {}, which is not a folder.", folder));
    for (const fs::path& library : libraries_in(folder)) libraries.push_back(library);
  }
  for (const fs::path& folder : current_context().plugin_folders) {
    for (const fs::path& library : libraries_in(folder)) libraries.push_back(library);
  }
  libraries.insert(libraries.end(), named.begin(), named.end());
  return libraries;
}

void add(std::vector<Plugin>& plugins, Plugin plugin) {
  // Optimizers have names of their own, so that a user's layer never takes the place of one.
  const auto known = std::ranges::find_if(plugins, [&](const Plugin& other) {
    return other.is_optimizer() == plugin.is_optimizer() && same_name(other.spec.type, plugin.spec.type);
  });
  if (known == plugins.end()) return plugins.push_back(std::move(plugin));
  if (known->abi == plugin.abi) return;  // One library, reached by two routes.
  if (plugin.built_in || !known->built_in) {
    throw InputError(fmt::format("Both {} and {} define the plugin {}. Rename one, or load only one.",
                                 known->library.string(), plugin.library.string(), plugin.spec.type));
  }
  notice(fmt::format("{} from {} takes the place of the built-in one.", plugin.spec.type, plugin.library.string()));
  *known = std::move(plugin);
}

}  // namespace

std::vector<fs::path> built_in_plugin_folders() {
  const fs::path root = installation_root();
  const fs::path installed = root / "lib" / "lamina" / "plugins";
  if (fs::is_directory(installed)) return {installed};
  return {root / "layers", root / "losses", root / "optimizers"};
}

Registry::Registry(std::span<const fs::path> libraries, const std::vector<fs::path>& built_in) {
  for (const fs::path& folder : built_in) {
    for (const fs::path& library : libraries_in(folder)) {
      for (Plugin& plugin : load_library(library)) {
        plugin.built_in = true;
        add(plugins_, std::move(plugin));
      }
    }
  }
  for (const fs::path& library : user_libraries(libraries)) {
    for (Plugin& plugin : load_library(library)) add(plugins_, std::move(plugin));
  }
  std::sort(plugins_.begin(), plugins_.end(),
            [](const Plugin& a, const Plugin& b) { return a.spec.type < b.spec.type; });
}

const Plugin& Registry::layer(const Value& component, std::span<const Plugin> others) const {
  return find(component, "layer", others);
}

const Plugin& Registry::loss(const Value& component) const { return find(component, "loss", {}); }

const Plugin& Registry::optimizer(const Value& component) const { return find(component, "optimizer", {}); }

const Plugin& Registry::find(const Value& component, const std::string& role, std::span<const Plugin> others) const {
  std::vector<const Plugin*> candidates;
  std::vector<ComponentSpec> names;
  for (const std::span<const Plugin> group : {std::span(plugins_), others}) {
    for (const Plugin& plugin : group) {
      if (plugin.role() != role) continue;
      candidates.push_back(&plugin);
      names.push_back({plugin.spec.type, {}, {}});
    }
  }
  try {
    return *candidates[find_component(component, names, role)];
  } catch (const InputError& error) {
    if (component.is_map() ? component.find("type") == nullptr : !component.is_text()) throw;
    throw InputError(std::string(error.what()) + " For one of your own, name its library under 'plugins' or with " +
                     option_name("plugin") + ".");
  }
}

}  // namespace lamina
