#include "model/repeat.h"

#include <algorithm>

namespace lamina {

const ComponentSpec& repeat_spec() {
  static const ComponentSpec spec = {
      "Repeat",
      "Copies of some layers, each with its own tensors",
      {{.name = "name", .type = OptionType::any, .help = "Addresses it and names its tensors. By default its position"},
       {.name = "times", .type = OptionType::integer, .help = "The copies", .min = 0, .max = 1000, .required = true},
       {.name = "layers",
        .type = OptionType::any,
        .help = "The layers of one copy",
        .required = true,
        .holds = "layers"}}};
  return spec;
}

std::optional<Value> resolve_repeat(const Registry& registry, const Value& component) {
  const Value* type = component.is_map() ? component.find("type") : &component;
  const auto is_repeat = [](const std::string& name) { return same_name(name, repeat_spec().type); };
  if (type == nullptr || !type->is_text() || !is_repeat(type->text()) ||
      std::ranges::any_of(registry.plugins(), [&](const Plugin& plugin) { return is_repeat(plugin.spec.type); }))
    return std::nullopt;
  Value resolved = resolve_component(component, {&repeat_spec(), 1}, "layer");
  resolved.location = component.location;
  return resolved;
}

}  // namespace lamina
