#include "model/instance.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/callback.h"

namespace lamina {
namespace {

constexpr double max_tensor_size = 0x1p36;

std::vector<double> numbers_of_option(const Plugin& plugin, const Value& options, int index) {
  const OptionSpec& spec = plugin.spec.options[index];
  const Value& value = options.at(spec.name);
  if (plugin.abi->options[index]->type == LAMINA_OPTION_PAIR && value.items().size() != 2) {
    throw InputError(value.location,
                     fmt::format("'{}' must be two numbers, such as [{}, {}].", spec.name,
                                 spec.default_value.items()[0].number(), spec.default_value.items()[1].number()));
  }
  std::vector<double> numbers;
  switch (spec.type) {
    case OptionType::boolean:
      return {value.boolean() ? 1.0 : 0.0};
    case OptionType::choice:
      return {static_cast<double>(std::find(spec.choices.begin(), spec.choices.end(), value.text()) -
                                  spec.choices.begin())};
    case OptionType::any:
      return {static_cast<double>(index)};
    case OptionType::real_list:
      if (value.is_null()) return {};
      for (const Value& item : value.items()) numbers.push_back(item.number());
      return numbers;
    default:
      return {value.number()};
  }
}

void require_members(const Layer& layer, const Model& model) {
  if (layer.members == 1 && !layer.repeats_rows() && std::ranges::none_of(model.layers, &Layer::repeats_rows))
    refuse(layer, "It has parameters for each member, so a layer such as Members must come before it.");
}

std::vector<double> column_values(const Layer& layer, const LaminaOperand& operand) {
  const auto [list, count] = operand.list;
  const int width = layer.output_width;
  const char* class_weights = option_of_type(layer.plugin, LAMINA_OPTION_CLASS_WEIGHTS);
  const bool by_class = count > 0 && class_weights != nullptr && std::string_view(class_weights) == operand.name;
  // The one output of two classes stands for class 1.
  if (by_class && count == 2 && width == 1) return {list[1]};
  if (operand.kind == LAMINA_OPERAND_CONSTANT && count > 1 && count != width) {
    refuse(layer, fmt::format("`{}` has {} values, but there are {} columns.", operand.name, count, width));
  }
  std::vector<double> values(width, operand.value);
  for (int column = 0; count > 0 && column < width; ++column) values[column] = list[column % count];
  return values;
}

Operand bind_second_input(const Layer& layer, const Model& model, bool of_block, std::optional<int> source) {
  const bool is_block = option_of_type(layer.plugin, LAMINA_OPTION_LAYERS) != nullptr;
  if (of_block && !is_block) refuse(layer, "It takes a block's input, but declares no child layers.");
  if (!source || of_block != is_block) refuse(layer, "Only a layer without child layers can take a second input.");
  const int width = model.width_of(*source);
  if (width == layer.output_width) return {Operand::Kind::layer_output, *source};
  if (is_block)
    refuse(layer,
           fmt::format("Its layers turn {} columns into {}, but must keep the width.", width, layer.output_width));
  refuse(layer, fmt::format("Its inputs must be equally wide, but the first has {} columns, and {} has {}.",
                            layer.output_width,
                            *source == input_layer ? "the model's input" : model.layers[*source].label(), width));
}

Operand bind_operand(Layer& layer, Model& model, const LaminaOperand& operand, std::optional<int> second_input) {
  const int width = layer.output_width;
  const auto parameter = [&](std::vector<std::int64_t> shape) -> Operand {
    if (layer.plugin.is_loss()) refuse(layer, "A loss cannot have parameters.");
    const bool per_member = shape.size() > 1;
    const Distribution start{operand.deviation > 0, operand.value, operand.deviation};
    return {Operand::Kind::parameter,
            add_tensor(layer, model, {operand.name, std::move(shape), start, true, false, per_member})};
  };
  const auto statistic = [&](Operand::Kind kind, double start) -> Operand {
    return {kind, add_tensor(layer, model, {operand.name, {width}, {false, start, 0}, false}), {}, operand.value};
  };
  switch (operand.kind) {
    case LAMINA_OPERAND_PARAMETER:
      return parameter({width});
    case LAMINA_OPERAND_SHARED_PARAMETER:
      return parameter({1});
    case LAMINA_OPERAND_MEMBER_PARAMETER:
      require_members(layer, model);
      return parameter({layer.members, width});
    case LAMINA_OPERAND_NEXT_PART:
    case LAMINA_OPERAND_NEXT_OUTPUT:
      if (layer.plugin.is_loss() != (operand.kind == LAMINA_OPERAND_NEXT_OUTPUT))
        refuse(layer, "Only a pointwise layer can take parts, and only a loss next outputs.");
      return {Operand::Kind::part, layer.parts()};
    case LAMINA_OPERAND_BATCH_MEAN:
      return statistic(Operand::Kind::batch_mean, 0);
    case LAMINA_OPERAND_BATCH_VARIANCE:
      return statistic(Operand::Kind::batch_variance, 1);
    case LAMINA_OPERAND_BLOCK_INPUT:
    case LAMINA_OPERAND_SECOND_INPUT:
      return bind_second_input(layer, model, operand.kind == LAMINA_OPERAND_BLOCK_INPUT, second_input);
    case LAMINA_OPERAND_MODEL_INPUT:
      if (operand.value < 0 || operand.value + width > model.input_width()) {
        refuse(layer, fmt::format("It takes the model's input columns {} to {}, but there are only {}.", operand.value,
                                  operand.value + width - 1, model.input_width()));
      }
      return {Operand::Kind::model_input, static_cast<int>(operand.value)};
    case LAMINA_OPERAND_CONSTANT:
    case LAMINA_OPERAND_PER_OUTPUT:
      return {Operand::Kind::constant, 0, column_values(layer, operand)};
    default:
      refuse(layer, "It has an operand that only an embedding can have.");
  }
}

/// Parts, statistics and members each decide how the rows reach a formula, so it can have only one of them.
void check_operands_agree(const Layer& layer, const Model& model) {
  const int ways = int{layer.parts() > 1} + int{layer.takes_statistics()} + int{layer.repeats_rows()};
  if (ways > int{layer.plugin.is_loss() && layer.parts() > 1} && layer.plugin.abi->kind != LAMINA_KIND_POINTWISE)
    refuse(layer, "Only a pointwise layer can take parts or batch statistics.");
  if (ways > 1) refuse(layer, "It can take parts, take batch statistics or have members, but only one of these.");
  if (!layer.takes_statistics()) return;
  for (const Operand& operand : layer.operands) {
    if (operand.kind == Operand::Kind::model_input ||
        (operand.kind == Operand::Kind::parameter && model.tensors[operand.index].per_member))
      refuse(layer, "It cannot take batch statistics beside the model's input or parameters for each member.");
    if (operand.is_statistic() && std::ranges::count(layer.operands, operand.kind, &Operand::kind) > 1)
      refuse(layer, "It takes one batch statistic twice.");
  }
}

/// The functions that a general layer calls through its LaminaSetup.
struct SetupCalls {
  Layer& layer;
  Model& model;
  std::vector<LaminaColumn> output;

  void add(const LaminaTensor* tensor) {
    const Distribution start = chosen_start(layer, {tensor->is_normal != 0, tensor->offset, tensor->scale},
                                            tensor->initializer, tensor->fan_in, tensor->fan_out);
    add_tensor(layer, model,
               {.name = tensor->name,
                .shape = {tensor->shape, tensor->shape + tensor->rank},
                .start = start,
                .is_parameter = tensor->is_parameter != 0,
                .per_member = layer.has(LAMINA_TRAIT_PER_MEMBER)});
  }

  void set_output(std::int64_t width, const LaminaColumn* columns) {
    check_width(width);
    output.assign(width, {LAMINA_COLUMN_DERIVED, 0, -1});
    if (columns != nullptr) output.assign(columns, columns + width);
  }

  void set_workspace(std::int64_t fixed, std::int64_t per_row) {
    if (fixed < 0 || per_row < 0) throw InputError("It asks for a workspace of negative size.");
    layer.workspace = fixed;
    layer.workspace_per_row = per_row;
  }
};

void check_affine_tensors(const Layer& layer, const Model& model) {
  std::vector<std::vector<std::int64_t>> expected = {{layer.output_width, layer.input_width}, {layer.output_width}};
  const bool per_member = layer.has(LAMINA_TRAIT_PER_MEMBER);
  for (std::vector<std::int64_t>& shape : expected) shape.insert(shape.begin(), per_member ? 1 : 0, layer.members);
  bool matches = !layer.tensors.empty() && layer.tensors.size() <= expected.size();
  for (std::size_t i = 0; matches && i < layer.tensors.size(); ++i) {
    const TensorInfo& tensor = model.tensors[layer.tensors[i]];
    matches = tensor.is_parameter && tensor.shape == expected[i];
  }
  if (matches) return;
  refuse(layer, fmt::format("It is declared affine, so its parameters must be a weight [{0}out, in] and perhaps a bias "
                            "[{0}out].",
                            per_member ? "members, " : ""));
}

}  // namespace

void refuse(const Layer& layer, const std::string& cause) {
  throw InputError(layer.options.location, fmt::format("In {}: {}", layer.label(), cause));
}

void expect_success(const Layer& layer, LaminaStatus status) {
  if (status != nullptr) throw RunError(fmt::format("In {}: {}", layer.label(), status));
}

const char* option_of_type(const Plugin& plugin, int type) {
  for (int i = 0; i < plugin.abi->option_count; ++i) {
    if (plugin.abi->options[i]->type == type) return plugin.abi->options[i]->name;
  }
  return nullptr;
}

ComponentSpec component_spec(const Plugin& plugin, std::span<const OptionSpec> further) {
  ComponentSpec spec = plugin.spec;
  for (const OptionSpec& option : further) {
    if (!plugin.has_option(option.name)) spec.options.push_back(option);
  }
  if (plugin.is_loss()) return spec;
  spec.options.insert(
      spec.options.begin(),
      any_option("name", "column", "Addresses the layer and names its tensors. By default its position"));
  if (!plugin.has_option("from"))
    spec.options.push_back(
        any_option("from", "names", "The earlier layers that it reads, or input. By default the one before"));
  if (!plugin.has_option("share"))
    spec.options.push_back(any_option("share", "column", "The earlier layer whose parameters it uses"));
  return spec;
}

Value wiring_key(const Layer& layer, const char* key) {
  const Value* value = layer.options.find(key);
  return value == nullptr || layer.plugin.has_option(key) ? Value() : *value;
}

Layer resolve_layer(const Plugin& plugin, const Value& component, std::span<const OptionSpec> further) {
  const ComponentSpec spec = component_spec(plugin, further);
  Layer layer;
  layer.plugin = plugin;
  layer.options = resolve_component(component, {&spec, 1}, plugin.is_loss() ? "loss" : "layer");
  layer.options.location = component.location;
  for (const OptionSpec& option : spec.options) {
    Value& value = *layer.options.find(option.name);
    if (option.holds != "initializer" || value.is_null()) continue;
    const Location place = value.location;
    value = resolve_component(value, initializer_specs(), "initializer");
    value.location = place;
  }
  // Keys that are not set are left out, so that release 1.0.0 can still read a model without branches or sharing.
  for (const char* key : {"from", "share"}) {
    if (!plugin.has_option(key) && wiring_key(layer, key).is_null()) layer.options.erase(key);
  }
  return layer;
}

std::vector<std::vector<double>> option_numbers(const Plugin& plugin, const Value& options) {
  std::vector<std::vector<double>> numbers(plugin.abi->option_count);
  for (int i = 0; i < plugin.abi->option_count; ++i) numbers[i] = numbers_of_option(plugin, options, i);
  return numbers;
}

LaminaStatus create_instance(const Plugin& plugin, std::span<const std::vector<double>> numbers,
                             std::shared_ptr<void>& instance) {
  std::vector<LaminaNumbers> options;
  for (const std::vector<double>& own : numbers) options.push_back({own.data(), std::ssize(own)});
  void* made = nullptr;
  const LaminaStatus failure = plugin.abi->create(options.data(), &made);
  if (failure == nullptr) instance.reset(made, plugin.abi->destroy);
  return failure;
}

void instantiate(Layer& layer) {
  const std::vector<std::vector<double>> numbers = option_numbers(layer.plugin, layer.options);
  for (const std::vector<double>& own : numbers) layer.option_numbers.push_back(own.empty() ? 0 : own[0]);
  if (const LaminaStatus failure = create_instance(layer.plugin, numbers, layer.instance)) refuse(layer, failure);
}

std::vector<LaminaOperand> declared_operands(const Layer& layer) {
  std::vector<LaminaOperand> operands(layer.plugin.abi->operand_count);
  for (int i = 0; i < layer.plugin.abi->operand_count; ++i) {
    operands[i].size = LAMINA_SIZE_THROUGH(LaminaOperand, deviation);
    if (const LaminaStatus failure = layer.plugin.abi->operand(layer.instance.get(), i, &operands[i]))
      refuse(layer, failure);
  }
  return operands;
}

int add_tensor(Layer& layer, Model& model, TensorInfo tensor) {
  double size = 1;
  for (const std::int64_t extent : tensor.shape) size *= static_cast<double>(std::max<std::int64_t>(extent, 0));
  if (tensor.shape.empty() || size < 1 || size > max_tensor_size) {
    throw InputError(
        fmt::format("Its tensor '{}' would hold {:.0f} values, but must hold from 1 to 2^36.", tensor.name, size));
  }
  const std::string prefix = layer.name + ".";
  tensor.name = prefix + tensor.name;
  // Only the layer's own tensors and those of its children have this prefix, and they were added last.
  for (auto other = model.tensors.rbegin(); other != model.tensors.rend() && other->name.starts_with(prefix); ++other) {
    if (other->name == tensor.name) throw InputError(fmt::format("It has two tensors called '{}'.", tensor.name));
  }
  tensor.frozen = layer.frozen;
  layer.tensors.push_back(static_cast<int>(model.tensors.size()));
  model.tensors.push_back(std::move(tensor));
  return layer.tensors.back();
}

Distribution chosen_start(const Layer& layer, Distribution start, int initializer, std::int64_t fan_in,
                          std::int64_t fan_out) {
  if (initializer < 0) return start;
  const Value& chosen = layer.options.at(layer.plugin.spec.options.at(initializer).name);
  return chosen.is_null() ? start : initializer_distribution(chosen, fan_in, fan_out);
}

void check_width(std::int64_t width) {
  if (width < 1 || width > max_layer_width)
    throw InputError(fmt::format("It would have {} outputs, but must have from 1 to {}.", width, max_layer_width));
}

bool takes_second_input(const Layer& layer) {
  return layer.plugin.abi->kind != LAMINA_KIND_GENERAL && layer.plugin.abi->kind != LAMINA_KIND_EMBEDDING &&
         std::ranges::count(declared_operands(layer), LAMINA_OPERAND_SECOND_INPUT, &LaminaOperand::kind) > 0;
}

int declared_parts(const std::vector<LaminaOperand>& operands) {
  return 1 + static_cast<int>(std::ranges::count_if(operands, [](const LaminaOperand& operand) {
           return operand.kind == LAMINA_OPERAND_NEXT_PART || operand.kind == LAMINA_OPERAND_NEXT_OUTPUT;
         }));
}

void count_members(Layer& layer, const Model& model) {
  layer.members = model.members_of(layer.source);
  const char* option = option_of_type(layer.plugin, LAMINA_OPTION_MEMBERS);
  if (option == nullptr) return;
  if (layer.plugin.abi->kind != LAMINA_KIND_POINTWISE) refuse(layer, "Only a pointwise layer can have members.");
  if (const auto earlier = std::ranges::find_if(model.layers, &Layer::repeats_rows); earlier != model.layers.end())
    refuse(layer, fmt::format("The model has members already, from {}.", earlier->label()));
  layer.members = static_cast<int>(layer.options.at(option).integer());
}

void bind_operands(Layer& layer, Model& model, std::optional<int> second_input) {
  const std::vector<LaminaOperand> declared = declared_operands(layer);
  const int parts = declared_parts(declared);
  if (layer.input_width % parts != 0) {
    refuse(layer, fmt::format("It cuts each row into {} equal parts, but its input has {} columns.", parts,
                              layer.input_width));
  }
  layer.output_width = layer.input_width / parts;
  if (layer.has(LAMINA_TRAIT_SOFTMAX) && layer.input_width == 1) {
    refuse(layer, "The softmax of a single column is always 1. Give it a column for each class.");
  }
  for (const LaminaOperand& operand : declared)
    layer.operands.push_back(bind_operand(layer, model, operand, second_input));
  check_operands_agree(layer, model);
}

std::vector<LaminaColumn> model_columns(const DataShape& data) {
  static_assert(static_cast<int>(InputColumn::Kind::category) == LAMINA_COLUMN_CATEGORY);
  std::vector<LaminaColumn> columns;
  for (const InputColumn& column : data.inputs) {
    columns.push_back({static_cast<int>(column.kind), column.categories, static_cast<int>(columns.size())});
  }
  return columns;
}

std::vector<LaminaColumn> set_up_general(Layer& layer, Model& model, const std::vector<LaminaColumn>& input) {
  if (layer.has(LAMINA_TRAIT_PER_MEMBER)) {
    if (!layer.has(LAMINA_TRAIT_AFFINE)) refuse(layer, "The trait `per_member` needs the trait `affine` too.");
    require_members(layer, model);
  }
  SetupCalls calls{layer, model, {}};
  calls.set_output(layer.input_width, nullptr);
  const LaminaSetup setup{LAMINA_SIZE_THROUGH(LaminaSetup, members),
                          layer.input_width,
                          input.data(),
                          &calls,
                          callback<&SetupCalls::add>,
                          callback<&SetupCalls::set_output>,
                          callback<&SetupCalls::set_workspace>,
                          layer.members};
  if (const LaminaStatus failure = layer.plugin.abi->setup(layer.instance.get(), &setup)) refuse(layer, failure);
  layer.output_width = static_cast<int>(calls.output.size());
  if (layer.has(LAMINA_TRAIT_AFFINE)) check_affine_tensors(layer, model);
  return std::move(calls.output);
}

}  // namespace lamina
