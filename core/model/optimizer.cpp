#include "model/optimizer.h"

#include <fmt/core.h>

#include "model/instance.h"
#include "model/layer_names.h"

namespace lamina {
namespace {

[[noreturn]] void refuse_optimizer(const Value& options, const std::string& cause) {
  throw InputError(options.location, fmt::format("In the optimizer ({}): {}", options.at("type").text(), cause));
}

/// The entries of `groups`. There are none if the key is left out, or if the plugin has an option of that name.
std::vector<Value> listed_groups(const Plugin& plugin, const Value& options) {
  const Value* groups = options.find("groups");
  if (groups == nullptr || plugin.has_option("groups")) return {};
  return groups->as_list();
}

Optimizer::Group make_group(const Plugin& plugin, const Value& options, double lr_scale) {
  Optimizer::Group group{lr_scale, {}, {}};
  const std::vector<std::vector<double>> numbers = option_numbers(plugin, options);
  for (const std::vector<double>& own : numbers) group.numbers.insert(group.numbers.end(), own.begin(), own.end());
  if (const LaminaStatus failure = create_instance(plugin, numbers, group.instance)) refuse_optimizer(options, failure);
  return group;
}

void assign_group(const Value& names, int group, const Model& model, std::vector<int>& tensor_groups) {
  if (names.is_list() && names.items().empty()) throw InputError(names.location, "This group names no layer.");
  for (const Value& name : names.as_list()) {
    const std::string text = reference_text(name);
    const std::vector<int> layers = layers_named(model, text);
    if (layers.empty())
      throw InputError(name.location,
                       fmt::format("There is no layer '{}'.{}", text, suggestion(text, layer_names(model))));
    bool has_own = false;
    for (const int layer : layers) {
      for (const int tensor : model.layers[layer].tensors) {
        if (!model.tensors[tensor].is_parameter || model.tensors[tensor].is_shared()) continue;
        if (tensor_groups[tensor] != 0 && tensor_groups[tensor] != group)
          throw InputError(name.location, fmt::format("Layer '{}' is in two groups.", model.layers[layer].name));
        tensor_groups[tensor] = group;
        has_own = true;
      }
    }
    if (!has_own) throw InputError(name.location, fmt::format("Layer '{}' has no parameters of its own.", text));
  }
}

/// The weights of the hidden affine layers: those that reach a loss only through another affine layer.
std::vector<int> hidden_matrices(const Model& model) {
  std::vector<bool> is_output(model.layers.size() + 1);
  for (const Head& head : model.heads) is_output[head.loss.source + 1] = true;
  std::vector<int> hidden;
  for (auto index = std::ssize(model.layers); index-- > 0;) {
    const Layer& layer = model.layers[index];
    if (layer.has(LAMINA_TRAIT_AFFINE)) {
      if (!is_output[index + 1] && !layer.has(LAMINA_TRAIT_PER_MEMBER)) hidden.push_back(layer.tensors[0]);
    } else if (is_output[index + 1]) {
      for (const int source : layer.sources()) is_output[source + 1] = true;
    }
  }
  return hidden;
}

void choose_orthogonalized(Optimizer& optimizer, const Model& model) {
  const auto orthogonalization = optimizer.plugin.abi->orthogonalization;
  if (orthogonalization == nullptr) return;
  for (const int index : hidden_matrices(model)) {
    const TensorInfo& tensor = model.tensors[index];
    if (!tensor.trains() || tensor.is_shared()) continue;
    if (const LaminaStatus failure =
            orthogonalization(optimizer.groups[optimizer.tensor_groups[index]].instance.get(), tensor.shape[0],
                              tensor.shape[1], &optimizer.orthogonalized[index]))
      refuse_optimizer(optimizer.options, failure);
  }
}

template <class S> bool keeps_zeros_in(const Optimizer& optimizer) {
  for (int group = 0; group < std::ssize(optimizer.groups); ++group) {
    S weight = 0, gradient = 0;
    std::vector<S> values(optimizer.state_names.size());
    std::vector<void*> state;
    for (S& value : values) state.push_back(&value);
    for (int step = 1; step <= 3; ++step) {
      for (const int formula : {LAMINA_UPDATE_WEIGHTS, LAMINA_UPDATE_DIRECTION, LAMINA_UPDATE_MATRIX}) {
        if (formula != LAMINA_UPDATE_WEIGHTS && optimizer.orthogonalized.empty()) continue;
        optimizer.update(group, {0, sizeof(S) == sizeof(double) ? LAMINA_FLOAT64 : LAMINA_FLOAT32, formula, 1, 1, step,
                                 optimizer.rates.lr, optimizer.rates.momentum, 1, &weight, &gradient, state.data()});
        if (weight != 0 || gradient != 0) return false;
      }
    }
  }
  return true;
}

}  // namespace

void Optimizer::update(int group, LaminaUpdate call) const {
  call.size = LAMINA_SIZE_THROUGH(LaminaUpdate, state);
  call.lr *= groups[group].lr_scale;
  if (const LaminaStatus failure = plugin.abi->update(groups[group].instance.get(), &call))
    throw RunError(fmt::format("In the optimizer ({}): {}", plugin.spec.type, failure));
}

ComponentSpec optimizer_spec(const Plugin& plugin) {
  ComponentSpec spec = plugin.spec;
  if (!plugin.has_option("groups"))
    spec.options.push_back(
        {.name = "groups", .type = OptionType::any, .help = "Settings for chosen layers", .holds = "groups"});
  return spec;
}

std::span<const OptionSpec> optimizer_group_specs() {
  static const std::vector<OptionSpec> specs = {
      {.name = "layers", .type = OptionType::any, .help = "By name or position", .required = true, .holds = "names"},
      {"lr_scale", OptionType::real, 1.0, "Multiplies their learning rate", 0},
      {"weight_decay", OptionType::real, {}, "Takes the place of the optimizer's", 0},
  };
  return specs;
}

Value resolve_optimizer(const Registry& registry, const Value& component) {
  const Plugin& plugin = registry.optimizer(component);
  const ComponentSpec spec = optimizer_spec(plugin);
  Value options = resolve_component(component, {&spec, 1}, "optimizer");
  options.location = component.location;
  // An unset `groups` is left out, so that the full form stays as release 1.0.0 wrote it.
  if (!plugin.has_option("groups") && options.at("groups").is_null()) options.erase("groups");
  std::vector<Value> groups = listed_groups(plugin, options);
  for (Value& group : groups) {
    group = resolve_options(group, optimizer_group_specs(), "a group of the optimizer");
    if (const Value& decay = group.at("weight_decay"); !decay.is_null() && !plugin.has_option("weight_decay"))
      throw InputError(decay.location, fmt::format("{} has no weight decay.", plugin.spec.type));
  }
  if (!groups.empty()) options.set("groups", Value::list(std::move(groups)));
  // The plugin may refuse its options when it is created.
  make_group(plugin, options, 1);
  return options;
}

Optimizer build_optimizer(const Registry& registry, const Value& component, const Model& model) {
  Optimizer optimizer;
  optimizer.plugin = registry.optimizer(component);
  const Plugin& plugin = optimizer.plugin;
  const Value& options = optimizer.options = resolve_optimizer(registry, component);
  optimizer.rates.lr = options.at("lr").number();
  optimizer.has_momentum = plugin.has_option("momentum") || plugin.has_option("betas");
  if (optimizer.has_momentum)
    optimizer.rates.momentum =
        (plugin.has_option("momentum") ? options.at("momentum") : options.at("betas").items()[0]).number();
  optimizer.state_names = state_names_of(plugin);
  optimizer.groups = {make_group(plugin, options, 1)};
  optimizer.tensor_groups.resize(model.tensors.size());
  for (const Value& group : listed_groups(plugin, options)) {
    assign_group(group.at("layers"), static_cast<int>(optimizer.groups.size()), model, optimizer.tensor_groups);
    Value own = options;
    if (!group.at("weight_decay").is_null()) own.set("weight_decay", group.at("weight_decay"));
    optimizer.groups.push_back(make_group(plugin, own, group.at("lr_scale").number()));
  }
  choose_orthogonalized(optimizer, model);
  // A shared tensor stays equal to its owner only if it is updated alike.
  for (int tensor = 0; tensor < std::ssize(model.tensors); ++tensor) {
    const int owner = model.tensors[tensor].owner;
    if (owner < 0) continue;
    optimizer.tensor_groups[tensor] = optimizer.tensor_groups[owner];
    if (optimizer.orthogonalized.contains(owner)) optimizer.orthogonalized[tensor] = optimizer.orthogonalized[owner];
  }
  return optimizer;
}

bool keeps_zeros(const Optimizer& optimizer, bool fp64) {
  return fp64 ? keeps_zeros_in<double>(optimizer) : keeps_zeros_in<float>(optimizer);
}

std::string structure_key(const Optimizer& optimizer) {
  std::string key = fmt::format("{} {}", optimizer.plugin.spec.type, optimizer.groups.size());
  for (const OptionSpec& option : optimizer.plugin.spec.options) {
    if (option.type != OptionType::real && option.type != OptionType::real_list)
      key += " " + to_json(optimizer.options.at(option.name));
  }
  for (const int group : optimizer.tensor_groups) key += fmt::format(" {}", group);
  for (const auto& [tensor, each] : optimizer.orthogonalized)
    key += fmt::format(" {}:{},{},{},{},{},{}", tensor, each.steps, each.a, each.b, each.c, each.eps, each.scale);
  return key;
}

}  // namespace lamina
