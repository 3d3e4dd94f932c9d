#include "cuda/codegen/chain.h"

#include <fmt/core.h>
#include <lamina/abi.h>

#include <algorithm>
#include <bit>

#include "engine/portable/streams.h"

namespace lamina {
namespace {

/// Calls `visit` with each formula of the model that comes before layer `end`, or with all.
template <class Visit> void for_each_formula(const Model& model, const Visit& visit, int end = -1) {
  for (int i = 0; i < (end < 0 ? std::ssize(model.layers) + 1 : end); ++i) {
    if (layer_at(model, i).plugin.abi->kind != LAMINA_KIND_GENERAL) visit(layer_at(model, i));
  }
}

std::vector<double> options_before(const Model& model, int end) {
  std::vector<double> table;
  const auto add = [&](const Layer& layer) {
    for (int i = 0; i < layer.plugin.abi->option_count; ++i) {
      if (layer.plugin.abi->options[i]->type == LAMINA_OPTION_REAL) table.push_back(layer.option_numbers[i]);
    }
  };
  for_each_formula(model, add, end);
  return table;
}

std::vector<double> constants_before(const Model& model, int end) {
  std::vector<double> table;
  const auto add = [&](const Layer& layer) {
    for (const Operand& operand : layer.operands) {
      if (operand.values.empty()) continue;
      table.insert(table.end(), operand.values.begin(), operand.values.end());
      table.resize(table.size() + padded(layer.input_width) - layer.input_width);
    }
  };
  for_each_formula(model, add, end);
  return table;
}

/// The parts of one chain's description, and the sinks that its parameters have asked for so far.
class ChainWriter {
 public:
  ChainWriter(ProgramWriter& writer, const ChainPlaces& places) : writer_(writer), places_(places) {}

  const std::vector<Argument>& sinks() const { return sinks_; }

  /// `operand` is the template that reads the tensor, such as PerColumn.
  Instance parameter(const char* operand, int tensor) {
    const bool trains = writer_.plan().training && writer_.layout().places[tensor].trains;
    const std::optional<Instance> sink = trains ? places_.sink(tensor) : std::nullopt;
    if (sink) sinks_.emplace_back(*sink);
    return {operand, {places_.vector(tensor), sink ? std::ssize(sinks_) - 1 : -1}};
  }

  Instance link(const Link& link) {
    const Layer& layer = layer_at(writer_.model(), link.layer);
    const int kind = layer.plugin.abi->kind;
    Instance type{kind == LAMINA_KIND_POINTWISE ? "Pointwise"
                  : kind == LAMINA_KIND_ROW     ? "RowFormula"
                                                : "LossFormula",
                  {write_layer(writer_, link.layer)}};
    if (kind == LAMINA_KIND_POINTWISE)
      type.arguments.insert(type.arguments.end(), {noise_kind(layer), noise_stream(link.layer)});
    std::int64_t constant = std::ssize(constants_before(writer_.model(), link.layer));
    for (std::size_t i = 0; i < layer.operands.size(); ++i) {
      type.arguments.emplace_back(operand(link, i, constant));
      constant += padded(static_cast<int>(layer.operands[i].values.size()));
    }
    return type;
  }

 private:
  Name noise_kind(const Layer& layer) const {
    if (writer_.plan().training && layer.has(LAMINA_TRAIT_NORMAL_NOISE)) return {"NoiseKind::normal"};
    if (writer_.plan().training && layer.has(LAMINA_TRAIT_UNIFORM_NOISE)) return {"NoiseKind::uniform"};
    return {"NoiseKind::none"};
  }

  /// The link's operand `i`. If it has values of its own, they start at `constant` in the table of constants.
  Instance operand(const Link& link, std::size_t i, std::int64_t constant) {
    const Layer& layer = layer_at(writer_.model(), link.layer);
    const auto& [kind, index, values] = layer.operands[i];
    if (kind == Operand::Kind::parameter)
      return parameter(writer_.model().tensors[index].size() < layer.input_width ? "OneForAll" : "PerColumn", index);
    if (kind == Operand::Kind::block_input)
      return {"BlockInput", {places_.buffer(link.operand_buffers[i]), places_.buffer(link.operand_gradients[i])}};
    if (kind == Operand::Kind::model_input) return {"ModelInput", {places_.buffer(link.operand_buffers[i]), index}};
    if (std::ranges::count(values, values[0]) == std::ssize(values))
      return {"Literal", {std::bit_cast<std::int64_t>(values[0])}};
    return {"PerColumn", {Place{Place::Kind::constants, writer_.plan().real, constant}, -1}};
  }

  ProgramWriter& writer_;
  const ChainPlaces& places_;
  std::vector<Argument> sinks_;
};

}  // namespace

std::vector<double> option_table(const Model& model) { return options_before(model, -1); }
std::vector<double> constant_table(const Model& model) { return constants_before(model, -1); }

RowShape whole_row_shape(int threads, int stride) {
  const int group = std::min({threads, 32, static_cast<int>(std::bit_floor<unsigned>(stride / 2))});
  const int chunk = std::min(static_cast<int>(std::bit_floor<unsigned>(stride / group)), max_chunk);
  return {group, chunk, static_cast<int>(ceil_div(stride, group * chunk))};
}

bool is_pointwise(const Model& model, const Stage& chain) {
  return std::all_of(chain.links.begin(), chain.links.end(), [&](const Link& link) {
    return layer_at(model, link.layer).plugin.abi->kind == LAMINA_KIND_POINTWISE;
  });
}

bool is_plain_pointwise(const Model& model, const Stage& chain) {
  return is_pointwise(model, chain) && std::all_of(chain.links.begin(), chain.links.end(),
                                                   [](const Link& link) { return link.operand_buffers.empty(); });
}

Name write_layer(ProgramWriter& writer, int index) {
  const Layer& layer = layer_at(writer.model(), index);
  const LaminaPlugin& abi = *layer.plugin.abi;
  // The options are initialised and not assigned, so that a member that is computed from them gets its CPU value.
  std::vector<std::string> settings;
  std::size_t column = options_before(writer.model(), index).size();
  for (int i = 0; i < abi.option_count; ++i) {
    const int type = abi.options[i]->type;
    const char* name = abi.options[i]->name;
    if (type == LAMINA_OPTION_REAL) settings.push_back(fmt::format(".{} = c.options[{}]", name, column++));
    if (type == LAMINA_OPTION_INTEGER || type == LAMINA_OPTION_BOOLEAN || type == LAMINA_OPTION_CHOICE) {
      settings.push_back(
          fmt::format(".{0} = decltype(Plugin::{0})({1})", name, static_cast<int>(layer.option_numbers[i])));
    }
  }
  Name name{fmt::format("Layer{}", index)};
  writer.declare(fmt::format(
      "struct {} {{\n  using Plugin = {};\n  static Plugin make(const Context& c) {{ return {{{}}}; }}\n}};", name.text,
      writer.use(abi).text, joined(settings)));
  return name;
}

Instance write_chain(ProgramWriter& writer, int index, const ChainPlaces& places) {
  const Stage& stage = writer.plan().stages[index];
  ChainWriter chain(writer, places);
  const auto bias = stage.bias < 0 ? std::nullopt : std::optional(chain.parameter("PerColumn", stage.bias));
  Instance links{"List", {}};
  for (const Link& link : stage.links) links.arguments.emplace_back(chain.link(link));
  const Argument loss = stage.has_loss ? links.arguments.back() : std::nullopt;
  if (stage.has_loss) links.arguments.pop_back();
  Instance skips{"List", {}};
  for (std::size_t i = 1; i < stage.output_gradients.size(); ++i)
    skips.arguments.emplace_back(places.buffer(stage.output_gradients[i]));

  std::string body;
  const auto alias = [&](const char* name, const Argument& type) {
    body += fmt::format("  using {} = {};\n", name, print(type));
  };
  const auto constant = [&](const char* declaration, const Argument& value) {
    body += fmt::format("  static constexpr {} = {};\n", declaration, print(value));
  };
  const RowShape& shape = places.shape;
  alias("Row", Instance{"Lanes", {writer.plan().buffers[stage.input].width, shape.group, shape.chunk, shape.chunks}});
  alias("Bias", bias);
  alias("Links", links);
  alias("Loss", loss);
  alias("Sinks", Instance{"List", chain.sinks()});
  alias("Input", places.buffer(stage.input));
  alias("Output", places.buffer(stage.has_loss ? -1 : stage.output));
  alias("Slope", places.buffer(stage.slope));
  alias("OutputGradient", places.buffer(stage.output_gradients.empty() ? -1 : stage.output_gradients[0]));
  alias("SkipGradients", skips);
  alias("InputGradient", places.buffer(stage.input_gradient));
  constant("int sums", chain.sinks().size());
  constant("bool runs_backward", stage.runs_backward);
  const Name name{fmt::format("Stage{}", index)};
  writer.declare(fmt::format("struct {} {{\n{}}};", name.text, body));
  return {"Chain", {name}};
}

}  // namespace lamina
