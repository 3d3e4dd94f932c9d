#include "conformance/subject.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/common.h"
#include "model/embedding.h"
#include "model/instance.h"
#include "table/text.h"

namespace lamina::conformance {
namespace {

constexpr int categories = 5;
constexpr int fitted_rows = 64;
/// Extra model inputs, so that a layer which reads the model's input from some column on finds enough of them.
constexpr int spare_model_inputs = 1024;
/// The search for a width that a plugin accepts ends here.
constexpr int widest_tried = 4096;

double uniform(std::mt19937_64& generator) { return (static_cast<double>(generator() >> 41) + 0.5) * 0x1p-23; }
double normal(std::mt19937_64& generator) { return std::normal_distribution<float>()(generator); }

template <class Draw> std::vector<double> drawn(std::int64_t count, const Draw& draw) {
  std::vector<double> values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(draw(i));
  return values;
}

/// A number near `usual` that is within the option's range.
double moved(const OptionSpec& option, double usual, double share) {
  const double above = usual + share * (usual == 0 ? 1 : std::abs(usual));
  return above < option.max ? above : usual - share * std::min(usual - option.min, 1.0);
}

std::vector<Value> other_values(const OptionSpec& option, int width) {
  const Value& usual = option.default_value;
  if (option.type == OptionType::boolean) return {!usual.boolean()};
  if (option.type == OptionType::real) return {moved(option, usual.number(), 0.25)};
  if (option.type == OptionType::integer && !usual.is_null())
    return {usual.integer() + (usual.number() < option.max ? 1 : -1)};
  if (option.type == OptionType::choice) return {option.choices.begin() + 1, option.choices.end()};
  if (option.type != OptionType::real_list || !usual.is_null()) return {};
  Value list = Value::list();
  for (int i = 0; i < width; ++i)
    list.push_back(moved(option, std::clamp(1.0, option.min, option.max), 0.125 * (1 + i % 5)));
  return {list};
}

bool has_tensors_for_members(const Layer& layer) {
  return layer.has(LAMINA_TRAIT_PER_MEMBER) ||
         std::ranges::count(declared_operands(layer), LAMINA_OPERAND_MEMBER_PARAMETER, &LaminaOperand::kind) > 0;
}

/// `changed` is the option that takes `value`, or null.
Subject make_subject(const Plugin& plugin, Shape shape, const OptionSpec* changed, const Value& value) {
  Value component = Value::map({{"type", plugin.spec.type}});
  if (const char* width = option_of_type(plugin, LAMINA_OPTION_WIDTH)) component.set(width, shape.width / 2 + 2);
  if (const char* children = option_of_type(plugin, LAMINA_OPTION_LAYERS)) component.set(children, Value::list());
  if (changed != nullptr) component.set(changed->name, value);
  Subject subject{std::make_shared<Model>(), shape, {}};
  if (changed != nullptr)
    subject.variation = value.is_list() ? changed->name + " set" : changed->name + ": " + to_json(value);

  Model& model = *subject.model;
  model.data.inputs = mixed_columns(plugin, shape.width);
  Layer& layer = model.layers.emplace_back(resolve_layer(plugin, component));
  layer.name = "0";
  layer.input_width = shape.width;
  instantiate(layer);
  if (has_tensors_for_members(layer)) {
    layer.members = checked_members;
    subject.shape.rows *= checked_members;
  }
  if (subject.is_general()) {
    set_up_general(layer, model, model_columns(model.data));
  } else if (plugin.abi->kind == LAMINA_KIND_EMBEDDING) {
    set_up_embedding(layer, model, model_columns(model.data));
    if (layer.embedding.value().is_idle()) refuse(layer, "It finds no column to embed.");
  } else {
    model.data.inputs.resize(shape.width + spare_model_inputs);
    // A second input is drawn like any other operand, so the layer itself can stand for where it comes from.
    bind_operands(layer, model, 0);
    model.data.inputs.resize(shape.width);
  }
  return subject;
}

/// The starting tensors, with the parameters moved off values such as 0 and 1.
std::vector<Matrix> random_tensors(const Subject& subject, std::mt19937_64& generator) {
  const Model& model = *subject.model;
  Weights weights = starting_weights({subject.model, generator()});
  const auto rows =
      std::make_shared<Numbers>(random_rows(subject.layer().plugin, model.data.inputs, fitted_rows, generator));
  fit_statistics(model, {fitted_rows, {{rows, subject.shape.width}}}, weights);
  const TensorLayout layout = lay_out_tensors(model, {});
  std::vector<Matrix> tensors;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const TensorInfo& info = model.tensors[i];
    const auto draw = [&](std::int64_t k) {
      return weights[i][k] + (info.is_parameter ? 0.4 * uniform(generator) - 0.2 : 0);
    };
    tensors.push_back({fmt::format("'{}'", info.name.substr(info.name.find('.') + 1)), layout.places[i].columns,
                       drawn(info.size(), draw)});
  }
  return tensors;
}

/// Random values for the first argument, or for another part of the input.
std::vector<double> input_values(const Subject& subject, std::mt19937_64& generator) {
  const Layer& layer = subject.layer();
  std::vector<InputColumn> columns = subject.model->data.inputs;
  if (!subject.is_general()) {
    const bool looks_up = !subject.is_differentiable(0, 0);
    columns.assign(subject.argument_width(),
                   looks_up ? InputColumn{InputColumn::Kind::category, categories} : InputColumn{});
  }
  return random_rows(layer.plugin, columns, subject.shape.rows, generator);
}

/// A formula gets each operand as a matrix like `x`. Statistics and bins are drawn, so that they are independent of x.
Matrix operand_values(const Subject& subject, const Operand& operand, const Matrix& x,
                      const std::vector<Matrix>& tensors, std::mt19937_64& generator) {
  const auto each = [&](const std::string& name, const auto& draw) {
    return Matrix{name, x.columns, drawn(std::ssize(x.values), draw)};
  };
  const auto repeated = [&](const std::string& name, const std::vector<double>& values) {
    return each(name, [&](std::int64_t i) { return values[i % values.size()]; });
  };
  // Two bins in three hold their x, at no fixed place.
  const auto bin_start = [&](std::int64_t i) { return x.values[i] + (i % 3 < 2 ? -0.3125 : i % 2 == 0 ? 0.25 : -2); };
  switch (operand.kind) {
    case Operand::Kind::constant:
      return repeated("a constant operand", operand.values);
    case Operand::Kind::parameter:
      return repeated(tensors[operand.index].name, tensors[operand.index].values);
    case Operand::Kind::part:
      return {fmt::format("part {} of the input", operand.index + 1), x.columns, input_values(subject, generator)};
    case Operand::Kind::batch_mean:
      return {"the batch's mean", x.columns, input_values(subject, generator)};
    case Operand::Kind::batch_variance:
      return each("the batch's variance", [&](std::int64_t) { return 0.25 + 2 * uniform(generator); });
    case Operand::Kind::bin_start:
      return each("the bin's start", bin_start);
    case Operand::Kind::bin_end:
      return each("the bin's end", [&](std::int64_t i) { return bin_start(i) + 0.5 + uniform(generator); });
    case Operand::Kind::table_rows:
      return repeated("the table's rows", {static_cast<double>(table_rows(subject.layer().embedding.value()))});
    default:
      return each("the second input", [&](std::int64_t) { return normal(generator); });
  }
}

}  // namespace

std::string Matrix::place(std::int64_t index) const {
  return fmt::format("row {}, column {} of {}", index / columns, index % columns, name);
}

int table_rows(const Embedding& embedding) { return static_cast<int>(embedding.table_starts.at(1)); }

std::span<const Operand> Subject::operands() const {
  return std::span(layer().operands).first(is_activation ? 0 : layer().operands.size());
}

int Subject::argument_width() const { return shape.width / layer().parts(); }

Shape Subject::output_shape() const {
  const std::optional<Embedding>& embedding = layer().embedding;
  if (!embedding) return {shape.rows, layer().output_width};
  return {shape.rows * (is_activation ? 1 : embedding->codes), shape.width};
}

bool Subject::is_differentiable(std::size_t argument, std::int64_t column) const {
  if (const std::optional<Embedding>& embedding = layer().embedding) {
    return argument == 0 ? embedding->form != Embedding::Form::categories
                         : operands()[argument - 1].kind == Operand::Kind::parameter;
  }
  if (argument == 0) return model->data.inputs[column].kind != InputColumn::Kind::category;
  if (is_general()) return model->tensors[argument - 1].is_parameter;
  return layer().operands[argument - 1].kind != Operand::Kind::constant;
}

std::string Subject::describe() const {
  using tables::counted;
  return fmt::format("{}{} of {}{}{}", is_activation ? "`activate`, for " : "", counted(shape.rows, "row"),
                     counted(shape.width, "column"), variation.empty() ? "" : ", with ", variation);
}

int accepted_width(const Plugin& plugin, int wanted, const OptionSpec* changed, const Value& value) {
  for (int distance = 0; distance < widest_tried; ++distance) {
    for (const int width : {wanted + distance, wanted - distance - 1}) {
      try {
        if (width < 1 || width > widest_tried) continue;
        make_subject(plugin, {1, width}, changed, value);
        return width;
      } catch (const InputError&) {
        continue;
      }
    }
  }
  return wanted;
}

std::vector<Subject> make_subjects(const Plugin& plugin, const std::vector<Shape>& shapes) {
  std::vector<Subject> subjects;
  std::string refusal;
  const auto offer = [&](Shape shape, const OptionSpec* changed, const Value& value) {
    try {
      // A list has a value for each column, so it suits only the width that it was made for.
      if (!value.is_list()) shape.width = accepted_width(plugin, shape.width, changed, value);
      Subject subject = make_subject(plugin, shape, changed, value);
      subjects.push_back(subject);
      const std::optional<Embedding>& embedding = subject.layer().embedding;
      subject.is_activation = embedding && embedding->form == Embedding::Form::numbers;
      if (subject.is_activation) subjects.push_back(subject);
    } catch (const InputError& error) {
      if (changed == nullptr) refusal = error.what();
    }
  };
  for (Shape shape : shapes) {
    shape.width = accepted_width(plugin, shape.width);
    offer(shape, nullptr, {});
    for (const OptionSpec& option : plugin.spec.options) {
      for (const Value& value : other_values(option, shape.width)) offer(shape, &option, value);
    }
  }
  if (subjects.empty()) throw RunError(fmt::format("It refuses every width up to {}. {}", widest_tried, refusal));
  return subjects;
}

Inputs make_inputs(const Subject& subject, std::uint64_t seed) {
  std::mt19937_64 generator(seed);
  const Layer& layer = subject.layer();
  const int rows = subject.shape.rows;
  const int width = subject.argument_width();
  const auto draw_normal = [&](std::int64_t) { return normal(generator); };
  const auto draw_uniform = [&](std::int64_t) { return uniform(generator); };

  Inputs inputs;
  inputs.seed = seed;
  inputs.arguments = {{"the input", width, input_values(subject, generator)}};
  const std::vector<Matrix> tensors = random_tensors(subject, generator);
  if (subject.is_general()) inputs.arguments.insert(inputs.arguments.end(), tensors.begin(), tensors.end());
  for (const Operand& operand : subject.operands())
    inputs.arguments.push_back(operand_values(subject, operand, inputs.arguments.front(), tensors, generator));

  const Shape output = subject.output_shape();
  inputs.output_gradient = {"the output's gradient", output.width, drawn(output.rows * output.width, draw_normal)};
  inputs.given = {
      "the noise", width,
      layer.has(LAMINA_TRAIT_NORMAL_NOISE) ? drawn(rows * width, draw_normal) : drawn(rows * width, draw_uniform)};
  if (layer.plugin.is_loss())
    inputs.given = {"the target", width, random_targets(layer.plugin, {rows, width}, generator)};
  // These formulas never see the output's gradient. With a gradient of 1, messages show their plain derivative.
  if (layer.plugin.is_loss() || subject.abi().kind == LAMINA_KIND_POINTWISE || subject.is_activation)
    std::ranges::fill(inputs.output_gradient.values, 1);
  return inputs;
}

std::vector<InputColumn> mixed_columns(const Plugin& plugin, int width) {
  std::vector<InputColumn> columns(width);
  if (plugin.abi->kind != LAMINA_KIND_GENERAL && plugin.abi->kind != LAMINA_KIND_EMBEDDING) return columns;
  for (int i = 0; i < width; ++i) {
    if (i % 4 == 1) columns[i].kind = InputColumn::Kind::flag;
    if (i % 3 == 0 && (plugin.abi->traits & LAMINA_TRAIT_CATEGORY_INDICES) != 0)
      columns[i] = {InputColumn::Kind::category, categories - i % 2};
  }
  return columns;
}

std::vector<double> random_rows(const Plugin& plugin, const std::vector<InputColumn>& columns, int rows,
                                std::mt19937_64& generator) {
  constexpr double span = 6;
  const double low = std::max(plugin.abi->domain_min, std::min(-span / 2, plugin.abi->domain_max - span));
  const double high = std::min(plugin.abi->domain_max, low + span);
  return drawn(rows * std::ssize(columns), [&](std::int64_t i) {
    const InputColumn& column = columns[i % columns.size()];
    if (column.kind == InputColumn::Kind::category) return std::floor(column.categories * uniform(generator));
    return low + (high - low) * (0.01 + 0.98 * uniform(generator));
  });
}

std::vector<double> random_targets(const Plugin& loss, Shape shape, std::mt19937_64& generator) {
  const auto has = [&](std::uint64_t trait) { return (loss.abi->traits & trait) != 0; };
  std::uint64_t label = 0;
  return drawn(shape.rows * shape.width, [&](std::int64_t i) -> double {
    if (i % shape.width == 0) label = generator() % shape.width;
    if (has(LAMINA_TRAIT_CLASS_TARGETS)) return static_cast<std::uint64_t>(i % shape.width) == label;
    if (has(LAMINA_TRAIT_BINARY_TARGETS)) return std::floor(2 * uniform(generator));
    // Eighths, so that an error of exactly 0.5 or 1 can be arranged.
    return has(LAMINA_TRAIT_RAW_TARGETS | LAMINA_TRAIT_NON_NEGATIVE_TARGETS) ? std::floor(5 * uniform(generator))
                                                                             : std::round(8 * normal(generator)) / 8;
  });
}

}  // namespace lamina::conformance
