#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/files.h"
#include "base/installation.h"
#include "base/log.h"
#include "base/options.h"
#include "commands.h"
#include "output.h"
#include "plugin_templates.h"
#include "registry/registry.h"
#include "report/text.h"

namespace lamina {
namespace {

namespace fs = std::filesystem;

/// "soft_sign" gives "SoftSign".
std::string type_name(const std::string& folder_name) {
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  if (folder_name.empty() || std::isalpha(static_cast<unsigned char>(folder_name.front())) == 0 ||
      !std::ranges::all_of(folder_name, is_allowed)) {
    throw InputError(
        fmt::format("'{}' cannot name a plugin. A name starts with a letter, and holds only letters, digits, _ and -.",
                    folder_name));
  }
  std::string type;
  bool starts_word = true;
  for (const char c : folder_name) {
    const bool separates = c == '_' || c == '-';
    if (!separates) type += starts_word ? static_cast<char>(std::toupper(c)) : c;
    starts_word = separates;
  }
  if (type == "S" || type == "T" || type == "View") {
    throw InputError(fmt::format("'{}' cannot name a plugin, because its source uses the name {}.", folder_name, type));
  }
  return type;
}

std::vector<std::string> kinds() {
  std::vector<std::string> names;
  for (const PluginTemplate& candidate : plugin_templates) names.emplace_back(candidate.kind);
  return names;
}

const PluginTemplate& template_of(const std::string& kind) {
  for (const PluginTemplate& candidate : plugin_templates) {
    if (candidate.kind == kind) return candidate;
  }
  throw InputError({"--kind " + kind},
                   fmt::format("The kind must be one of: {}.{}", join(kinds()), suggestion(kind, kinds())));
}

/// The examples' Makefile, told where this Lamina's pkg-config file is.
std::string makefile() {
  const fs::path root = installation_root();
  const fs::path folder = fs::exists(root / "lamina-uninstalled.pc") ? root : root / "share" / "pkgconfig";
  const std::string escaped = replaced(replaced(folder.string(), "$", "$$"), "#", "\\#");
  return replaced(std::string(plugin_makefile), "\n\nlibraries",
                  fmt::format("\n# The Lamina that wrote this file comes last.\nPKG_CONFIG_PATH := "
                              "$(PKG_CONFIG_PATH):{}\n\nlibraries",
                              escaped));
}

int plugins_new(const Arguments& arguments) {
  fs::path folder = arguments.text("NAME");
  if (!folder.has_filename()) folder = folder.parent_path();
  const std::string name = folder.filename().string();
  const std::string type = type_name(name);
  const PluginTemplate& start = template_of(arguments.text("--kind", "pointwise"));
  std::error_code failure;
  if (fs::exists(folder, failure) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    throw InputError({folder.string()}, "This already exists. Choose another name, or remove it.");
  }
  fs::create_directories(folder, failure);
  if (failure) throw InputError({folder.string()}, fmt::format("Cannot create this folder: {}.", failure.message()));

  const fs::path source = folder / (name + ".cpp");
  const fs::path library = folder / (name + ".so");
  write_file(source, replaced(std::string(start.source), start.type, type));
  write_file(folder / "Makefile", makefile());
  if (const Registry registry;
      std::ranges::any_of(registry.plugins(), [&](const Plugin& known) { return known.spec.type == type; }))
    notice(fmt::format(
        "There is a plugin named {} already. Yours takes the place of a built-in one where it is loaded.", type));
  if (arguments.has("--json")) {
    print_json(Value::map({{"name", type},
                           {"kind", std::string(start.kind)},
                           {"source", source.string()},
                           {"library", library.string()}}));
  } else {
    print(fmt::format(
        "Wrote the {} plugin {}. Put your own maths in {}, then build and check it with:\n\n  make -C {} check\n\n"
        "To use it, name {} in a config and add --plugin {}\n",
        start.kind, type, source.string(), folder.string(), type, library.string()));
  }
  return 0;
}

}  // namespace

Command plugins_new_command() {
  return {"plugins new",
          "Write a plugin project that builds as it stands",
          {{"NAME", "", "The folder to write, which also names the plugin", Flag::Count::required},
           {"--kind", "KIND", "pointwise (the default), row, embedding, general, loss or optimizer",
            Flag::Count::optional, kinds()}},
          plugins_new};
}

}  // namespace lamina
