#include "cuda/codegen/glue.h"

#include <fmt/core.h>
#include <lamina/abi.h>

#include <algorithm>
#include <bit>

#include "cuda/compiler.h"
#include "engine/common.h"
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

}  // namespace

std::vector<double> option_table(const Model& model) { return options_before(model, -1); }
std::vector<double> constant_table(const Model& model) { return constants_before(model, -1); }

const char* type_name(Element element) { return element == Element::bf16 ? "Bf16" : "Real"; }

std::string joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "" : ", ") + part;
  return text;
}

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

Glue::Glue(const Job& job, const GpuTraits& gpu, Program& program) : job_(job), gpu_(gpu), program_(program) {}

std::string Glue::reserve(Element element, std::int64_t rows, std::int64_t stride) {
  const std::int64_t offset = program_.arena_bytes;
  program_.arena_bytes += round_up(rows * stride * size_of(element), 256);
  return fmt::format("InArena<{}, {}, {}>", type_name(element), offset, stride);
}

std::string Glue::in_arena(int buffer) const {
  if (buffer < 0) return "None";
  const Buffer& b = program_.plan.buffers[buffer];
  return fmt::format("InArena<{}, {}, {}, {}>", type_name(b.element), b.offset, b.stride, b.shared);
}

std::string Glue::weights_of(int tensor) const {
  const TensorPlace& place = program_.layout.places[tensor];
  return fmt::format("InTensors<Real, &TensorViews::weights, {}, {}>", place.offset, place.decays ? place.stride : 0);
}

std::string Glue::rounded_of(int tensor) const {
  const TensorPlace& place = program_.layout.places[tensor];
  return fmt::format("InTensors<Bf16, &TensorViews::rounded, {}, {}>", place.offset, place.stride);
}

std::string Glue::transposed_of(int tensor) const {
  const TensorPlace& place = program_.layout.places[tensor];
  return fmt::format("InTensors<Bf16, &TensorViews::transposed, {}, {}>", place.offset, place.size / place.stride);
}

std::string Glue::tensor(int index) const {
  const TensorPlace& place = program_.layout.places[index];
  const bool rounded = program_.plan.bf16_products && program_.publishes && place.decays;
  return fmt::format("Tensor<{}, {}, {}, {}, {}, {}, {}>", place.offset, place.size / place.stride, place.stride,
                     place.decays, rounded,
                     std::count(program_.transposed.begin(), program_.transposed.end(), index) > 0,
                     std::ranges::count(program_.split, index) > 0);
}

std::string Glue::layer_type(int index) {
  const Layer& layer = layer_at(model(), index);
  const LaminaPlugin& abi = *layer.plugin.abi;
  auto source = std::find_if(sources_.begin(), sources_.end(),
                             [&](const LaminaPlugin* known) { return std::string_view(known->source) == abi.source; });
  if (source == sources_.end()) source = sources_.insert(source, &abi);
  // The options are initialised and not assigned, so that a member that is computed from them gets its CPU value.
  std::vector<std::string> settings;
  std::size_t column = options_before(model(), index).size();
  for (int i = 0; i < abi.option_count; ++i) {
    const int type = abi.options[i]->type;
    const char* name = abi.options[i]->name;
    if (type == LAMINA_OPTION_REAL) settings.push_back(fmt::format(".{} = c.options[{}]", name, column++));
    if (type == LAMINA_OPTION_INTEGER || type == LAMINA_OPTION_BOOLEAN || type == LAMINA_OPTION_CHOICE) {
      settings.push_back(
          fmt::format(".{0} = decltype(Plugin::{0})({1})", name, static_cast<int>(layer.option_numbers[i])));
    }
  }
  declare(
      fmt::format("struct Layer{} {{\n  using Plugin = plugin_{}::{};\n  static Plugin make(const Context& c) {{ "
                  "return {{{}}}; }}\n}};",
                  index, source - sources_.begin(), abi.name, joined(settings)));
  return fmt::format("Layer{}", index);
}

std::string Glue::parameter(int index, const ChainPlaces& places, std::vector<std::string>& sinks) const {
  const TensorPlace& place = program_.layout.places[index];
  const std::string sink = program_.plan.training && place.trains ? places.sink(index) : "";
  if (!sink.empty()) sinks.push_back(sink);
  return fmt::format("<{}, {}>", places.vector(index), sink.empty() ? -1 : std::ssize(sinks) - 1);
}

std::string Glue::link_type(const Link& link, const ChainPlaces& places, std::vector<std::string>& sinks) {
  const Layer& layer = layer_at(model(), link.layer);
  const int kind = layer.plugin.abi->kind;
  std::vector<std::string> arguments{layer_type(link.layer)};
  if (kind == LAMINA_KIND_POINTWISE) {
    const bool noisy = program_.plan.training && layer.has(LAMINA_TRAIT_UNIFORM_NOISE | LAMINA_TRAIT_NORMAL_NOISE);
    arguments.push_back(fmt::format("NoiseKind::{}, {}",
                                    !noisy                                 ? "none"
                                    : layer.has(LAMINA_TRAIT_NORMAL_NOISE) ? "normal"
                                                                           : "uniform",
                                    noise_stream(link.layer)));
  }
  std::int64_t constant = std::ssize(constants_before(model(), link.layer));
  for (std::size_t i = 0; i < layer.operands.size(); ++i) {
    const auto& [operand_kind, index, values] = layer.operands[i];
    if (operand_kind == Operand::Kind::parameter) {
      arguments.push_back((model().tensors[index].size() < layer.input_width ? "OneForAll" : "PerColumn") +
                          parameter(index, places, sinks));
    } else if (operand_kind == Operand::Kind::block_input) {
      arguments.push_back(fmt::format("BlockInput<{}, {}>", places.buffer(link.operand_buffers[i]),
                                      places.buffer(link.operand_gradients[i])));
    } else if (operand_kind == Operand::Kind::model_input) {
      arguments.push_back(fmt::format("ModelInput<{}, {}>", places.buffer(link.operand_buffers[i]), index));
    } else if (std::count(values.begin(), values.end(), values[0]) == std::ssize(values)) {
      arguments.push_back(fmt::format("Literal<{}>", std::bit_cast<std::int64_t>(values[0])));
    } else {
      arguments.push_back(fmt::format("PerColumn<InConstants<{}>, -1>", constant));
    }
    constant += padded(static_cast<int>(values.size()));
  }
  return fmt::format("{}<{}>",
                     kind == LAMINA_KIND_POINTWISE ? "Pointwise"
                     : kind == LAMINA_KIND_ROW     ? "RowFormula"
                                                   : "LossFormula",
                     joined(arguments));
}

std::string Glue::chain(int index, const ChainPlaces& places) {
  const Stage& stage = program_.plan.stages[index];
  std::vector<std::string> sinks;
  std::vector<std::string> links;
  std::vector<std::string> skips;
  const std::string bias = stage.bias < 0 ? "None" : "PerColumn" + parameter(stage.bias, places, sinks);
  for (const Link& link : stage.links) links.push_back(link_type(link, places, sinks));
  const std::string loss = stage.has_loss ? links.back() : "None";
  if (stage.has_loss) links.pop_back();
  for (std::size_t i = 1; i < stage.output_gradients.size(); ++i)
    skips.push_back(places.buffer(stage.output_gradients[i]));

  std::string body;
  const auto name = [&](const char* alias, const std::string& type) {
    body += fmt::format("  using {} = {};\n", alias, type);
  };
  name("Row", fmt::format("Lanes<{}, {}, {}, {}>", program_.plan.buffers[stage.input].width, places.shape.group,
                          places.shape.chunk, places.shape.chunks));
  name("Bias", bias);
  name("Links", "List<" + joined(links) + ">");
  name("Loss", loss);
  name("Sinks", "List<" + joined(sinks) + ">");
  name("Input", places.buffer(stage.input));
  name("Output", places.buffer(stage.has_loss ? -1 : stage.output));
  name("Slope", places.buffer(stage.slope));
  name("OutputGradient", places.buffer(stage.output_gradients.empty() ? -1 : stage.output_gradients[0]));
  name("SkipGradients", "List<" + joined(skips) + ">");
  name("InputGradient", places.buffer(stage.input_gradient));
  declare(fmt::format(
      "struct Stage{} {{\n{}  static constexpr int sums = {};\n  static constexpr bool runs_backward = {};\n}};", index,
      body, sinks.size(), stage.runs_backward));
  return fmt::format("Chain<Stage{}>", index);
}

bool Glue::state_outgrows_cache() const {
  const std::int64_t arrays = std::ssize(job_.trials) * (has_second_moment(job_.rule) ? 3 : 2);
  return program_.plan.training && arrays * program_.layout.size * real_bytes() > gpu_.cache_bytes;
}

void Glue::declare(const std::string& text) { declarations_ += text + "\n\n"; }

void Glue::kernel(Launch launch, const std::string& body, int min_blocks) {
  launch.kernel += fmt::format("_{}", program_.launches.size());
  declare(fmt::format(
      "extern \"C\" __global__ void __launch_bounds__({}, {}) {}(const __grid_constant__ Run run{}) {{\n  {}\n}}",
      launch.threads, min_blocks, launch.kernel, launch.stage < 0 ? "" : ", const __grid_constant__ ProductMaps maps",
      body));
  program_.launches.push_back(std::move(launch));
}

void Glue::finish(int tile_rows, int tile_threads, int held_fragments) {
  std::string& source = program_.source;
  source =
      "#include <lamina/general.h>\n#include <lamina/loss.h>\n#include <lamina/pointwise.h>\n#include "
      "<lamina/row.h>\n#include \"plan/update_rule.h\"\n\n";
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    source += fmt::format("namespace plugin_{} {{\n{}\n}}\n", i, plugin_source(*sources_[i]));
  }

  std::string constants;
  const auto define = [&](const char* type, const char* name, const auto& value) {
    constants += fmt::format("inline constexpr {} {} = {};\n", type, name, value);
  };
  define("bool", "has_ranks", program_.plan.training && job_.ranks != nullptr);
  define("bool", "training", program_.plan.training);
  define("UpdateRule", "rule", fmt::format("UpdateRule({})", program_.plan.training ? static_cast<int>(job_.rule) : 0));
  define("bool", "overlaps_launches", gpu_.overlaps_launches());
  define("bool", "state_outgrows_cache", state_outgrows_cache());
  define("Index", "arena_bytes", program_.arena_bytes);
  define("Index", "tensor_size", program_.layout.size);
  define("int", "options", option_table(model()).size());
  define("int", "order_stride", program_.order_stride);
  define("int", "inputs", model().input_width());
  define("int", "targets", model().data.classes > 0 ? 0 : model().data.targets);
  define("int", "first_class", first_class(model()));
  define("double", "element_weight", element_weight(model()));

  define("int", "tile_rows", tile_rows);
  define("int", "tile_threads", tile_threads);
  define("int", "held_fragments", held_fragments);

  source += fmt::format(
      "#line {} \"generated.cu\"\nnamespace lamina {{\nusing Real = LAMINA_REAL;\nnamespace job {{\n{}}}\n}}\n\n",
      std::count(source.begin(), source.end(), '\n') + 2, constants);
  for (const std::string& skeleton : skeletons_) source += fmt::format("#include \"cuda/kernels/{}.cuh\"\n", skeleton);
  source += "\nnamespace lamina {\n\n" + declarations_ + "}\n";
}

}  // namespace lamina
