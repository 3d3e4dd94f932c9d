#include "model/model.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "model/builder.h"
#include "model/embedding.h"
#include "model/instance.h"
#include "model/structure.h"

namespace lamina {
namespace {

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

void name_output(Model& model, const LaminaOperand& operand) {
  static_assert(static_cast<int>(Units::spread) == LAMINA_UNITS_SPREAD &&
                static_cast<int>(Units::none) == LAMINA_UNITS_NONE);
  if (model.output_units.empty()) {
    model.outputs_per_target.emplace_back();
    model.output_units.push_back(Units::value);
  }
  // Names such as q0.9 stand for quantiles.
  const std::string name = operand.name;
  if (name.starts_with("q0") || std::ranges::count(model.outputs_per_target, name) > 0)
    refuse(model.loss, fmt::format("'{}' cannot name an output: it is empty, used twice, or a quantile's.", name));
  model.outputs_per_target.push_back(name);
  model.output_units.push_back(static_cast<Units>(operand.value));
}

/// Instantiates the loss, and returns the number of outputs that it takes for this target.
int prepare_loss(Model& model) {
  resolve_class_weights(model);
  instantiate(model.loss);
  for (const LaminaOperand& operand : declared_operands(model.loss)) {
    if (operand.kind != LAMINA_OPERAND_PER_OUTPUT && operand.kind != LAMINA_OPERAND_NEXT_OUTPUT) continue;
    if (model.data.classes > 0) refuse(model.loss, "It predicts values, but the target holds class labels.");
    if (operand.kind == LAMINA_OPERAND_NEXT_OUTPUT) {
      name_output(model, operand);
      continue;
    }
    if (operand.list.count == 0) refuse(model.loss, "Its list of outputs is empty.");
    for (int i = 0; i < operand.list.count; ++i) {
      const double value = operand.list.values[i];
      if (std::count(operand.list.values, operand.list.values + i, value) > 0)
        refuse(model.loss, fmt::format("Its list of outputs has {} twice.", value));
      model.outputs_per_target.push_back(fmt::format("{}{}", operand.name, value));
    }
  }
  if (!model.output_units.empty() && model.output_units.size() != model.outputs_per_target.size())
    refuse(model.loss, "It can have `per_output` or `next_output`, but not both.");
  if (model.data.classes == 0)
    return model.data.targets * std::max(1, static_cast<int>(model.outputs_per_target.size()));
  return model.data.classes == 2 && model.loss.has(LAMINA_TRAIT_BINARY_TARGETS) ? 1 : model.data.classes;
}

void check_output_width(const Model& model, int width, int wanted_width) {
  if (width == wanted_width || width == model.data.classes) return;
  const std::string need = model.data.classes > 0 ? fmt::format("the target has {} classes", model.data.classes)
                                                  : fmt::format("the target needs {}", wanted_width);
  for (auto layer = model.layers.rbegin(); layer != model.layers.rend() && layer->runs.empty(); ++layer) {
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

/// What a config's layers show before any is built.
struct Survey {
  bool branches = false;
  bool takes_indices = false;

  /// Returns the list with one copy of each repeated layer, and without the children of blocks.
  std::vector<Layer> resolve(const Registry& registry, const Value& list) {
    std::vector<Layer> layers;
    for (const Value& item : layer_list(list)) {
      const Layer layer = resolve_entry(registry, item);
      branches |= !wiring_key(layer, "from").is_null() || structure_of(layer) == Structure::columns;
      takes_indices |= layer.has(LAMINA_TRAIT_CATEGORY_INDICES);
      if (structure_of(layer) == Structure::repeat) {
        const std::vector<Layer> copy = resolve(registry, layer.options.at("layers"));
        if (layer.options.at("times").integer() > 0) layers.insert(layers.end(), copy.begin(), copy.end());
        continue;
      }
      if (const char* children = option_of_type(layer.plugin, LAMINA_OPTION_LAYERS))
        resolve(registry, layer.options.at(children));
      layers.push_back(layer);
    }
    return layers;
  }
};

void attach_loss(Model& model) {
  model.loss.source = static_cast<int>(model.layers.size()) - 1;
  model.loss.input_width = model.layers.back().output_width;
  count_members(model.loss, model);
  bind_operands(model.loss, model, std::nullopt);
  model.loss_config = model.loss.options;
}

void append_structure(std::string& key, const Layer& layer) {
  const LaminaPlugin& abi = *layer.plugin.abi;
  key += fmt::format("{} {} {} {} {} {}", layer.name, abi.name, layer.source, layer.input_width, layer.output_width,
                     layer.frozen);
  for (const auto& [source, first, count] : layer.runs) key += fmt::format(" {}:{}:{}", source, first, count);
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

std::vector<int> Layer::sources() const {
  std::vector<int> all{source};
  for (const ColumnRun& run : runs) all.push_back(run.source);
  for (const Operand& operand : operands) {
    if (operand.kind == Operand::Kind::layer_output) all.push_back(operand.index);
  }
  return all;
}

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
  for (const TensorInfo& tensor : tensors) count += tensor.is_parameter && !tensor.is_shared() ? tensor.size() : 0;
  return count;
}

bool Model::shares_tensors() const { return std::ranges::any_of(tensors, &TensorInfo::is_shared); }

ModelNeeds inspect_model(const Registry& registry, const Value& layers, const Value& loss) {
  ModelNeeds needs;
  if (!layers.is_null()) {
    Survey survey;
    const std::vector<Layer> resolved = survey.resolve(registry, layers);
    needs.category_indices = survey.branches && survey.takes_indices;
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
                  const Value& freeze, const InputFinder& find_inputs) {
  Model model;
  model.data = data;
  model.loss = resolve_layer(registry.loss(loss), loss);
  model.loss.name = "loss";
  const int wanted_width = prepare_loss(model);
  build_layers(registry, layers, wanted_width, freeze, find_inputs, model);
  check_output_width(model, model.layers.back().output_width, wanted_width);
  attach_loss(model);
  join_loss(model);
  return model;
}

Model cut_model(const Model& model, int last, const Plugin& loss) {
  Model cut;
  cut.data = {model.data.inputs, 0, model.width_of(last)};
  cut.layers.assign(model.layers.begin(), model.layers.begin() + last + 1);
  for (const Layer& layer : cut.layers) {
    for (const int tensor : layer.tensors) cut.tensors.push_back(model.tensors[tensor]);
  }
  cut.loss = resolve_layer(loss, loss.spec.type);
  instantiate(cut.loss);
  attach_loss(cut);
  return cut;
}

std::string structure_key(const Model& model) {
  std::string key;
  for (const Layer& layer : model.layers) append_structure(key, layer);
  append_structure(key, model.loss);
  for (const TensorInfo& tensor : model.tensors) key += fmt::format(" {}", tensor.owner);
  return key;
}

}  // namespace lamina
