#include <fmt/core.h>

#include "commands.h"
#include "config/yaml.h"
#include "flags.h"
#include "model/structure.h"
#include "output.h"
#include "report/text.h"

namespace lamina {
namespace {

std::string type_text(const OptionSpec& option) {
  switch (option.type) {
    case OptionType::real:
      return "number";
    case OptionType::integer:
      return "integer";
    case OptionType::boolean:
      return "boolean";
    case OptionType::choice:
      return "choice";
    case OptionType::text:
      return "text";
    case OptionType::real_list:
      return "numbers";
    default:
      return option.holds;
  }
}

/// "at least 0 and below 1", or the words to choose from.
std::string allowed_text(const OptionSpec& option) {
  std::vector<std::string> parts = option.choices;
  if (const std::string range = range_text(option); !range.empty()) parts.insert(parts.begin(), range);
  return join(parts);
}

Value plugin_record(const Plugin& plugin) {
  Value options = Value::list();
  for (const OptionSpec& option : plugin.spec.options) {
    options.push_back(Value::map({{"name", option.name},
                                  {"type", type_text(option)},
                                  {"default", option.default_value},
                                  {"required", option.required},
                                  {"allowed", allowed_text(option)},
                                  {"help", option.help}}));
  }
  return Value::map({{"name", plugin.spec.type},
                     {"kind", plugin.kind},
                     {"version", plugin.version},
                     {"help", plugin.spec.help},
                     {"built_in", plugin.built_in},
                     {"library", plugin.library.string()},
                     {"options", options}});
}

void list_plugins(const Registry& registry, bool as_json) {
  Value records = Value::list();
  TextTable rows = {{"name", "kind", "description"}};
  for (const Plugin& plugin : registry.plugins()) {
    records.push_back(plugin_record(plugin));
    rows.push_back({plugin.spec.type, plugin.kind,
                    plugin.spec.help + (plugin.built_in ? "" : " [" + plugin.library.string() + "]")});
  }
  if (as_json) return print_json(Value::map({{"plugins", records}}));
  print(table_text(rows));
}

void show_plugin(const Plugin& plugin) {
  print(fmt::format("{} ({}, version {}): {}\nLibrary: {}\n\n", plugin.spec.type, plugin.kind, plugin.version,
                    plugin.spec.help,
                    plugin.library.empty() ? "none, since it is part of Lamina" : plugin.library.string()));
  TextTable rows = {{"option", "type", "default", "allowed", "description"}};
  for (const OptionSpec& option : plugin.spec.options) {
    const std::string preset = option.default_value.is_null() ? "" : to_yaml_line(option.default_value);
    rows.push_back(
        {option.name, type_text(option), option.required ? "required" : preset, allowed_text(option), option.help});
  }
  print(rows.size() > 1 ? table_text(rows) : "It has no options.\n");
}

int plugins(const Arguments& arguments) {
  const Registry registry = load_plugins(arguments);
  if (!arguments.has("NAME")) {
    list_plugins(registry, arguments.has("--json"));
    return 0;
  }
  std::vector<Plugin> known = registry.plugins();
  known.insert(known.end(), structural_layers().begin(), structural_layers().end());
  std::vector<ComponentSpec> specs;
  specs.reserve(known.size());
  for (const Plugin& plugin : known) specs.push_back(plugin.spec);
  const Plugin& plugin = known[find_component(arguments.text("NAME"), specs, "plugin")];
  arguments.has("--json") ? print_json(plugin_record(plugin)) : show_plugin(plugin);
  return 0;
}

}  // namespace

Command plugins_command() {
  return {"plugins",
          "List the layers, losses and optimizers, or one plugin's options",
          {{"NAME", "", "The plugin to show"}},
          plugins};
}

}  // namespace lamina
