#include "model/structure.h"

#include <algorithm>
#include <array>

#include "model/instance.h"

namespace lamina {
namespace {

Plugin without_code(ComponentSpec spec) {
  static const LaminaPlugin abi = [] {
    LaminaPlugin empty{};
    empty.kind = LAMINA_KIND_GENERAL;
    empty.name = "";
    return empty;
  }();
  return {.spec = std::move(spec), .kind = "structure", .library = {}, .built_in = true, .abi = &abi};
}

}  // namespace

std::span<const Plugin> structural_layers() {
  static const std::array layers = {without_code({"Repeat",
                                                  "Copies of some layers, each with its own tensors",
                                                  {{.name = "times",
                                                    .type = OptionType::integer,
                                                    .help = "The copies",
                                                    .min = 0,
                                                    .max = 1000,
                                                    .required = true},
                                                   {.name = "layers",
                                                    .type = OptionType::any,
                                                    .help = "The layers of one copy",
                                                    .required = true,
                                                    .holds = "layers"}}}),
                                    without_code({"Concat", "The outputs of the layers in `from`, side by side", {}}),
                                    without_code({"Columns",
                                                  "Chosen columns of the data, as they were encoded",
                                                  {{.name = "names",
                                                    .type = OptionType::any,
                                                    .help = "The columns, by name or position",
                                                    .required = true,
                                                    .holds = "columns"}}})};
  return layers;
}

Structure structure_of(const Layer& layer) {
  const std::span<const Plugin> known = structural_layers();
  const auto found = std::ranges::find_if(known, [&](const Plugin& plugin) {
    return plugin.abi == layer.plugin.abi && plugin.spec.type == layer.plugin.spec.type;
  });
  return static_cast<Structure>(found - known.begin());
}

Layer resolve_entry(const Registry& registry, const Value& entry) {
  return resolve_layer(registry.layer(entry, structural_layers()), entry);
}

const std::vector<Value>& layer_list(const Value& layers) {
  if (!layers.is_list() || layers.items().empty()) {
    throw InputError(layers.location,
                     std::string("Expected a list of at least one layer.") +
                         (layers.is_text() ? " Start each layer's line with a dash and a space." : ""));
  }
  return layers.items();
}

}  // namespace lamina
