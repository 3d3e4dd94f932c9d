#include "model/model.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "model/embedding.h"
#include "model/instance.h"
#include "model/repeat.h"

namespace lamina {
namespace {

constexpr std::size_t most_repeated_layers = 10'000;

const std::vector<Value>& layer_list(const Value& layers) {
  if (!layers.is_list() || layers.items().empty()) {
    throw InputError(layers.location,
                     std::string("Expected a list of at least one layer.") +
                         (layers.is_text() ? " Start each layer's line with a dash and a space." : ""));
  }
  return layers.items();
}

/// Takes `name` out of the options where it only repeats the position.
std::string own_name(Value& options, std::size_t position) {
  const Value given = options.at("name");
  std::string number = std::to_string(position);
  std::string name = given.is_null()                        ? number
                     : given.kind() == Value::Kind::integer ? std::to_string(given.integer())
                                                            : given.text();
  if (name == number) {
    options.erase("name");
  } else if (name.find('.') != std::string::npos || name.find_first_not_of("-0123456789") == std::string::npos) {
    throw InputError(given.location,
                     fmt::format("'{}' cannot name a layer: a name has no dot and is not a number.", name));
  }
  return name;
}

/// Where a list of layers stands: its path by names and by positions.
struct Scope {
  std::string names;
  std::string positions;
  bool frozen = false;
};

class Builder {
 public:
  Builder(const Registry& registry, Model& model, const Value& freeze)
      : registry_(registry), model_(model), columns_(model_columns(model.data)) {
    if (freeze.is_list()) unmatched_freeze_ = freeze.items();
    if (!freeze.is_list() && !freeze.is_null()) unmatched_freeze_ = {freeze};
  }

  int width() const { return static_cast<int>(columns_.size()); }

  /// Returns the list in full form. Its last layer with a width option may leave that to `wanted_width`.
  Value add_layers(const Value& list, const Scope& scope, int wanted_width) {
    std::vector<Layer> layers;
    std::size_t last_with_width = 0;
    for (const Value& item : layer_list(list)) {
      if (std::optional<Value> repeat = resolve_repeat(registry_, item)) {
        layers.emplace_back().options = std::move(*repeat);
        continue;
      }
      layers.push_back(resolve_layer(registry_.layer(item), item));
      if (option_of_type(layers.back().plugin, LAMINA_OPTION_WIDTH) != nullptr) last_with_width = layers.size() - 1;
    }
    Value resolved = Value::list();
    for (std::size_t i = 0; i < layers.size(); ++i) {
      Layer& layer = layers[i];
      layer.name = scope.names + own_name(layer.options, i);
      if (std::find(names_.begin(), names_.end(), layer.name) != names_.end())
        throw InputError(layer.options.location, fmt::format("Another layer has this name: '{}'.", layer.name));
      names_.push_back(layer.name);
      const std::string position = scope.positions + std::to_string(i);
      const bool named_in_freeze = take_freeze(layer.name, position);
      layer.frozen = scope.frozen || named_in_freeze;
      if (is_repeat(layer)) {
        resolved.push_back(add_copies(layer, position));
        continue;
      }
      fill_width(layer, i == last_with_width ? wanted_width * parts_after(layers, i) : 0);
      resolved.push_back(add_layer(std::move(layer), position));
    }
    return resolved;
  }

  void check_freeze() const {
    if (unmatched_freeze_.empty()) return;
    const std::string name = freeze_name(unmatched_freeze_.front());
    throw InputError(unmatched_freeze_.front().location,
                     fmt::format("There is no layer '{}' to freeze.{}", name, suggestion(name, names_)));
  }

 private:
  static bool is_repeat(const Layer& layer) { return layer.plugin.abi == nullptr; }

  /// Tensors are named as in a Sequential of Sequentials: `block.2.0.weight` is of the first layer of the third copy.
  Value add_copies(const Layer& repeat, const std::string& position) {
    std::vector<Value> copies;
    for (std::int64_t copy = 0; copy < repeat.options.at("times").integer(); ++copy) {
      if (names_.size() > most_repeated_layers)
        throw InputError(repeat.options.location, fmt::format("This makes over {} layers.", most_repeated_layers));
      const Scope inner{fmt::format("{}.{}.", repeat.name, copy), fmt::format("{}.{}.", position, copy), repeat.frozen};
      copies.push_back(add_layers(repeat.options.at("layers"), inner, 0));
    }
    // A block's width may be filled in differently in each copy, and then stays open.
    Value options = repeat.options;
    if (!copies.empty() && std::ranges::count(copies, copies.front()) == std::ssize(copies))
      options.set("layers", copies.front());
    return options;
  }

  static std::string freeze_name(const Value& item) {
    return item.is_text() ? item.text() : std::to_string(item.integer());
  }

  bool take_freeze(const std::string& name, const std::string& position) {
    return std::erase_if(unmatched_freeze_, [&](const Value& item) {
             return freeze_name(item) == name || freeze_name(item) == position;
           }) > 0;
  }

  /// The factor by which the layers after this one narrow the rows.
  static int parts_after(const std::vector<Layer>& layers, std::size_t index) {
    int parts = 1;
    for (std::size_t i = index + 1; i < layers.size(); ++i) {
      if (is_repeat(layers[i]) || layers[i].plugin.abi->kind != LAMINA_KIND_POINTWISE) continue;
      Layer probe = layers[i];
      instantiate(probe);
      parts *= declared_parts(declared_operands(probe));
    }
    return parts;
  }

  static void fill_width(Layer& layer, int wanted_width) {
    const char* option = option_of_type(layer.plugin, LAMINA_OPTION_WIDTH);
    if (option == nullptr || !layer.options.at(option).is_null()) return;
    if (wanted_width == 0)
      refuse(layer, fmt::format("`{}` is missing. Only the last layer that has it may leave it out.", option));
    layer.options.set(option, wanted_width);
  }

  Value add_layer(Layer layer, const std::string& position) {
    int block_start = -1;
    if (const char* children = option_of_type(layer.plugin, LAMINA_OPTION_LAYERS)) {
      block_start = static_cast<int>(model_.layers.size());
      const Scope inner{fmt::format("{}.{}.", layer.name, children), fmt::format("{}.{}.", position, children),
                        layer.frozen};
      layer.options.set(children, add_layers(layer.options.at(children), inner, width()));
    }
    if (block_start == std::ssize(model_.layers)) refuse(layer, "It has no layer, since it repeats them 0 times.");
    layer.input_width = width();
    instantiate(layer);
    count_members(layer, model_);
    if (block_start >= 0 && layer.members != (block_start == 0 ? 1 : model_.layers[block_start - 1].members))
      refuse(layer, "Its layers repeat the rows for members, which must happen before the block.");
    if (layer.plugin.abi->kind == LAMINA_KIND_GENERAL) {
      columns_ = set_up_general(layer, model_, columns_);
    } else if (layer.plugin.abi->kind == LAMINA_KIND_EMBEDDING) {
      columns_ = set_up_embedding(layer, model_, columns_);
    } else {
      bind_operands(layer, model_, block_start);
      columns_.assign(layer.output_width, {LAMINA_COLUMN_DERIVED, 0, -1});
    }
    model_.layers.push_back(std::move(layer));
    return model_.layers.back().options;
  }

  const Registry& registry_;
  Model& model_;
  std::vector<LaminaColumn> columns_;
  std::vector<std::string> names_;
  std::vector<Value> unmatched_freeze_;
};

void resolve_class_weights(Model& model) {
  const char* option = option_of_type(model.loss.plugin, LAMINA_OPTION_CLASS_WEIGHTS);
  if (option == nullptr || model.loss.options.at(option).is_null()) return;
  Value& weights = *model.loss.options.find(option);
  const std::vector<std::int64_t>& counts = model.data.class_counts;
  if (model.data.classes == 0 && model.loss.has(LAMINA_TRAIT_BINARY_TARGETS)) {
    throw InputError(weights.location, fmt::format("`{}` needs one target column of class labels.", option));
  }
  if (weights.is_text()) {
    if (counts.empty()) throw InputError(weights.location, "`balanced` needs a target of class labels.");
    const auto rows = static_cast<double>(std::accumulate(counts.begin(), counts.end(), std::int64_t{0}));
    weights = Value::list();
    for (const std::int64_t count : counts) {
      weights.push_back(rows / static_cast<double>(model.data.classes * std::max<std::int64_t>(count, 1)));
    }
  }
  if (model.data.classes == 0) return;
  if (std::ssize(weights.items()) != model.data.classes) {
    throw InputError(weights.location, fmt::format("`{}` has {} values, but the target has {} classes.", option,
                                                   weights.items().size(), model.data.classes));
  }
  for (const Value& weight : weights.items()) model.class_weights.push_back(weight.number());
}

/// Instantiates the loss, and returns the number of outputs that it takes for this target.
int prepare_loss(Model& model) {
  resolve_class_weights(model);
  instantiate(model.loss);
  for (const LaminaOperand& operand : declared_operands(model.loss)) {
    if (operand.kind != LAMINA_OPERAND_PER_OUTPUT) continue;
    if (model.data.classes > 0) refuse(model.loss, "It predicts values, but the target holds class labels.");
    if (operand.list.count == 0) refuse(model.loss, "Its list of outputs is empty.");
    for (int i = 0; i < operand.list.count; ++i) {
      const double value = operand.list.values[i];
      if (std::count(operand.list.values, operand.list.values + i, value) > 0)
        refuse(model.loss, fmt::format("Its list of outputs has {} twice.", value));
      model.outputs_per_target.push_back(fmt::format("{}{}", operand.name, value));
    }
  }
  if (model.data.classes == 0)
    return model.data.targets * std::max(1, static_cast<int>(model.outputs_per_target.size()));
  return model.data.classes == 2 && model.loss.has(LAMINA_TRAIT_BINARY_TARGETS) ? 1 : model.data.classes;
}

void check_output_width(const Model& model, int width, int wanted_width) {
  if (width == wanted_width || width == model.data.classes) return;
  const std::string need = model.data.classes > 0 ? fmt::format("the target has {} classes", model.data.classes)
                                                  : fmt::format("the target needs {}", wanted_width);
  for (auto layer = model.layers.rbegin(); layer != model.layers.rend(); ++layer) {
    if (const char* option = option_of_type(layer->plugin, LAMINA_OPTION_WIDTH)) {
      refuse(*layer,
             fmt::format("The model ends with {} outputs, but {}. Leave out the last `{}` to take it from the target.",
                         width, need, option));
    }
  }
  refuse(model.layers.back(), fmt::format("The model ends with {} outputs, but {}.", width, need));
}

void join_loss(Model& model) {
  const Layer& last = model.layers.back();
  const Layer& loss = model.loss;
  model.loss_absorbs_last_layer = last.has(LAMINA_TRAIT_SOFTMAX) && loss.has(LAMINA_TRAIT_SOFTMAX);
  model.predicts_probabilities =
      last.has(LAMINA_TRAIT_GIVES_PROBABILITIES) || loss.has(LAMINA_TRAIT_GIVES_PROBABILITIES);
  if (last.has(LAMINA_TRAIT_GIVES_PROBABILITIES) && loss.has(LAMINA_TRAIT_TAKES_LOGITS) &&
      !loss.has(LAMINA_TRAIT_SOFTMAX)) {
    refuse(last,
           fmt::format(
               "It gives probabilities, but {} takes logits and makes the probabilities itself. Remove this layer.",
               loss.plugin.spec.type));
  }
}

std::vector<Layer> resolve_all(const Registry& registry, const Value& list) {
  std::vector<Layer> layers;
  for (const Value& item : layer_list(list)) {
    if (const std::optional<Value> repeat = resolve_repeat(registry, item)) {
      const std::vector<Layer> copy = resolve_all(registry, repeat->at("layers"));
      if (repeat->at("times").integer() > 0) layers.insert(layers.end(), copy.begin(), copy.end());
      continue;
    }
    layers.push_back(resolve_layer(registry.layer(item), item));
    if (const char* children = option_of_type(layers.back().plugin, LAMINA_OPTION_LAYERS)) {
      resolve_all(registry, layers.back().options.at(children));
    }
  }
  return layers;
}

void append_structure(std::string& key, const Layer& layer) {
  const LaminaPlugin& abi = *layer.plugin.abi;
  key += fmt::format("{} {} {} {} {}", layer.name, abi.name, layer.input_width, layer.output_width, layer.frozen);
  for (int i = 0; i < abi.option_count; ++i) {
    const int type = abi.options[i]->type;
    const bool may_vary = abi.kind != LAMINA_KIND_GENERAL || abi.options[i]->start_only != 0;
    const bool per_trial = (type == LAMINA_OPTION_REAL && may_vary) || type == LAMINA_OPTION_INITIALIZER;
    if (!per_trial && type != LAMINA_OPTION_LAYERS) key += " " + to_json(layer.options.at(abi.options[i]->name));
  }
  for (const Operand& operand : layer.operands) {
    key += fmt::format(" {}:{}:{}", static_cast<int>(operand.kind), operand.index, operand.momentum);
    for (const double value : operand.values) key += fmt::format(",{}", value);
  }
  if (const auto& embedding = layer.embedding)
    key += fmt::format(" {} {} {}", static_cast<int>(embedding->form), embedding->width, embedding->terms);
  key += '\n';
}

}  // namespace

std::int64_t TensorInfo::size() const {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

bool Layer::has(std::uint64_t trait) const { return (plugin.abi->traits & trait) != 0; }

int Layer::parts() const {
  return 1 + static_cast<int>(std::ranges::count(operands, Operand::Kind::part, &Operand::kind));
}

bool Layer::takes_statistics() const { return std::ranges::any_of(operands, &Operand::is_statistic); }

bool Layer::repeats_rows() const { return option_of_type(plugin, LAMINA_OPTION_MEMBERS) != nullptr; }

std::string Layer::label() const {
  return plugin.is_loss() ? fmt::format("the loss ({})", plugin.spec.type)
                          : fmt::format("layer '{}' ({})", name, plugin.spec.type);
}

std::int64_t Model::parameter_count() const {
  std::int64_t count = 0;
  for (const TensorInfo& tensor : tensors) count += tensor.is_parameter ? tensor.size() : 0;
  return count;
}

ModelNeeds inspect_model(const Registry& registry, const Value& layers, const Value& loss) {
  ModelNeeds needs;
  if (!layers.is_null()) {
    const std::vector<Layer> resolved = resolve_all(registry, layers);
    for (const Layer& layer : resolved) {
      needs.category_indices = needs.category_indices || layer.has(LAMINA_TRAIT_CATEGORY_INDICES);
      if (layer.plugin.abi->kind != LAMINA_KIND_EMBEDDING || !keeps_other_columns(layer)) break;
    }
    needs.implies_classes = !resolved.empty() && resolved.back().has(LAMINA_TRAIT_SOFTMAX);
  }
  if (!loss.is_null()) {
    const Layer resolved = resolve_layer(registry.loss(loss), loss);
    needs.binary_targets = resolved.has(LAMINA_TRAIT_BINARY_TARGETS);
    needs.raw_targets =
        resolved.has(LAMINA_TRAIT_RAW_TARGETS | LAMINA_TRAIT_BINARY_TARGETS | LAMINA_TRAIT_CLASS_TARGETS);
    needs.implies_classes =
        needs.implies_classes || resolved.has(LAMINA_TRAIT_CLASS_TARGETS | LAMINA_TRAIT_BINARY_TARGETS);
    needs.implies_values = !needs.implies_classes;
  }
  return needs;
}

Model build_model(const Registry& registry, const Value& layers, const Value& loss, const DataShape& data,
                  const Value& freeze) {
  Model model;
  model.data = data;
  model.loss = resolve_layer(registry.loss(loss), loss);
  model.loss.name = "loss";
  const int wanted_width = prepare_loss(model);
  Builder builder(registry, model, freeze);
  model.layers_config = builder.add_layers(layers, {}, wanted_width);
  if (model.layers.empty()) throw InputError(layers.location, "The model has no layer, since it repeats them 0 times.");
  builder.check_freeze();
  check_output_width(model, builder.width(), wanted_width);
  model.loss.input_width = builder.width();
  count_members(model.loss, model);
  bind_operands(model.loss, model, -1);
  model.loss_config = model.loss.options;
  join_loss(model);
  return model;
}

std::string structure_key(const Model& model) {
  std::string key;
  for (const Layer& layer : model.layers) append_structure(key, layer);
  append_structure(key, model.loss);
  return key;
}

}  // namespace lamina
