#include "cuda/codegen/chain.h"

#include <fmt/core.h>
#include <lamina/abi.h>

#include <algorithm>
#include <bit>

#include "engine/portable/streams.h"

namespace lamina {
namespace {

/// The parts of one chain's description, and the sinks that its parameters have asked for so far.
class ChainWriter {
 public:
  ChainWriter(ProgramWriter& writer, const Stage& stage, const ChainPlaces& places)
      : writer_(writer),
        stage_(stage),
        places_(places),
        bias_sink_(stage.bias < 0 ? std::nullopt : sink_of(stage.bias)) {}

  const std::vector<Argument>& sinks() const { return sinks_; }

  /// A place that is as wide as the chain's input, or one part of it.
  Argument part_of(const std::optional<Place>& whole, int part) const {
    if (!whole || stage_.parts == 1) return whole;
    return Instance{"PartOf", {whole, part, stage_.parts}};
  }

  Argument bias(int part) {
    if (stage_.bias < 0) return std::nullopt;
    std::optional<Instance> sink = bias_sink_;
    if (sink && stage_.parts > 1) sink = Instance{"PartSink", {sink, part * stage_.width, stage_.width}};
    return Instance{"PerColumn", {part_of(places_.vector(stage_.bias), part), add_sum(sink)}};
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
    if (kind == LAMINA_KIND_LOSS) type.arguments.insert(type.arguments.end(), {head(), layer.parts()});
    std::int64_t constant = writer_.tables().first_constants[link.layer];
    for (std::size_t i = 0; i < layer.operands.size(); ++i) {
      type.arguments.emplace_back(operand(link, i, constant));
      constant += padded(static_cast<int>(layer.operands[i].values.size()));
    }
    return type;
  }

 private:
  Name head() const {
    const Head& head = writer_.model().heads[stage_.head];
    Description description{fmt::format("Head{}", stage_.head)};
    description.constant("index", stage_.head);
    description.constant("targets", head.target.targets);
    description.constant("first_target", head.target.first);
    description.constant("first_class", head.first_class());
    description.constant("first_output", head.first_output);
    description.constant("element_weight", Name{fmt::format("{:a}", head.element_weight())});
    description.constant("weight_option", writer_.tables().first_head_weight + stage_.head);
    return writer_.declare(description);
  }

  std::optional<Instance> sink_of(int tensor) const {
    return writer_.plan().training && writer_.layout().places[tensor].trains ? places_.sink(tensor) : std::nullopt;
  }

  /// Returns the number of the sum that goes to this sink, or -1 without one.
  int add_sum(const std::optional<Instance>& sink) {
    if (!sink) return -1;
    sinks_.emplace_back(*sink);
    return static_cast<int>(sinks_.size()) - 1;
  }

  Name noise_kind(const Layer& layer) const {
    if (writer_.plan().training && layer.has(LAMINA_TRAIT_NORMAL_NOISE)) return {"NoiseKind::normal"};
    if (writer_.plan().training && layer.has(LAMINA_TRAIT_UNIFORM_NOISE)) return {"NoiseKind::uniform"};
    return {"NoiseKind::none"};
  }

  /// The link's operand `i`. If it has values of its own, they start at `constant` in the table of constants.
  Instance operand(const Link& link, std::size_t i, std::int64_t constant) {
    const Layer& layer = layer_at(writer_.model(), link.layer);
    const auto& [kind, index, values, momentum] = layer.operands[i];
    if (layer.operands[i].is_statistic() && link.operand_buffers[i] >= 0)
      return statistic_type(writer_, layer.operands[i]);
    if (kind == Operand::Kind::parameter || layer.operands[i].is_statistic()) {
      return {writer_.layout().places[index].columns < stage_.width ? "OneForAll" : "PerColumn",
              {places_.vector(index), add_sum(sink_of(index))}};
    }
    if (kind == Operand::Kind::part) {
      return {"NextPart",
              {part_of(places_.buffer(stage_.input), index), bias(index),
               part_of(places_.buffer(stage_.input_gradient), index)}};
    }
    if (kind == Operand::Kind::layer_output)
      return {"LayerOutput", {places_.buffer(link.operand_buffers[i]), places_.buffer(link.operand_gradients[i])}};
    if (kind == Operand::Kind::model_input) return {"ModelInput", {places_.buffer(link.operand_buffers[i]), index}};
    if (std::ranges::count(values, values[0]) == std::ssize(values))
      return {"Literal", {std::bit_cast<std::int64_t>(values[0])}};
    return {"PerColumn", {Place{Place::Kind::constants, writer_.plan().real, constant}, -1}};
  }

  ProgramWriter& writer_;
  const Stage& stage_;
  const ChainPlaces& places_;
  std::optional<Instance> bias_sink_;
  std::vector<Argument> sinks_;
};

}  // namespace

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
  return is_pointwise(model, chain) && !chain.repeats && (chain.bias < 0 || !model.tensors[chain.bias].per_member) &&
         std::ranges::all_of(chain.links, [](const Link& link) { return link.operand_buffers.empty(); });
}

int columns_of(const Stage& chain, int tensor) { return chain.width * (tensor == chain.bias ? chain.parts : 1); }

Instance statistic_type(const ProgramWriter& writer, const Operand& operand) {
  return {"Statistic",
          {statistic_row(operand), writer.weights_of(operand.index), std::bit_cast<std::int64_t>(operand.momentum)}};
}

Name write_layer(ProgramWriter& writer, int index) {
  const Layer& layer = layer_at(writer.model(), index);
  const LaminaPlugin& abi = *layer.plugin.abi;
  // The options are initialised and not assigned, so that a member that is computed from them gets its CPU value.
  std::vector<std::string> settings;
  std::int64_t column = writer.tables().first_options[index];
  for (int i = 0; i < abi.option_count; ++i) {
    const int type = abi.options[i]->type;
    const char* name = abi.options[i]->name;
    if (type == LAMINA_OPTION_REAL) settings.push_back(fmt::format(".{} = c.options[{}]", name, column++));
    if (type == LAMINA_OPTION_INTEGER || type == LAMINA_OPTION_BOOLEAN || type == LAMINA_OPTION_CHOICE ||
        type == LAMINA_OPTION_MEMBERS || type == LAMINA_OPTION_WIDTH) {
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
  ChainWriter chain(writer, stage, places);
  const Argument bias = chain.bias(0);
  Instance links{"List", {}};
  for (const Link& link : stage.links) links.arguments.emplace_back(chain.link(link));
  const Argument loss = stage.has_loss() ? links.arguments.back() : std::nullopt;
  if (stage.has_loss()) links.arguments.pop_back();
  Instance skips{"List", {}};
  for (std::size_t i = 1; i < stage.output_gradients.size(); ++i)
    skips.arguments.emplace_back(places.buffer(stage.output_gradients[i]));

  Description description{fmt::format("Stage{}", index)};
  const RowShape& shape = places.shape;
  description.alias("Row", Instance{"Lanes", {stage.width, shape.group, shape.chunk, shape.chunks}});
  description.alias("Bias", bias);
  description.alias("Links", links);
  description.alias("Loss", loss);
  description.alias("Sinks", Instance{"List", chain.sinks()});
  description.alias("Input", chain.part_of(places.buffer(stage.input), 0));
  description.alias("Output", places.buffer(stage.has_loss() ? -1 : stage.output));
  description.alias("Slope", places.buffer(stage.slope));
  description.alias("OutputGradient", places.buffer(stage.output_gradients.empty() ? -1 : stage.output_gradients[0]));
  description.alias("SkipGradients", skips);
  description.alias("InputGradient",
                    chain.part_of(stage.repeats ? places.member_gradient : places.buffer(stage.input_gradient), 0));
  description.constant("members", stage.members);
  description.constant("sums", chain.sinks().size());
  description.constant("runs_backward", stage.runs_backward);
  return {"Chain", {writer.declare(description)}};
}

}  // namespace lamina
