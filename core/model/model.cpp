#include "model/model.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "model/builder.h"
#include "model/embedding.h"
#include "model/instance.h"
#include "model/structure.h"

namespace lamina {
namespace {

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
  if (!plugin.is_loss()) return fmt::format("layer '{}' ({})", name, plugin.spec.type);
  return fmt::format("{} ({})", name.starts_with("loss.") ? name : "the loss", plugin.spec.type);
}

double Head::element_weight() const {
  return (loss.has(LAMINA_TRAIT_SUMS_OVER_ROW) ? 1 : 1.0 / loss.output_width) / loss.members;
}

int Model::output_width() const {
  int width = 0;
  for (const Head& head : heads) width += head.first_output >= 0 ? head.loss.input_width : 0;
  return width;
}

bool Model::runs(int layer) const {
  const auto reads = [&](const Layer& reader) { return std::ranges::count(reader.sources(), layer) > 0; };
  return std::ranges::count(heads, layer, &Head::absorbed) == 0 || std::ranges::any_of(layers, reads) ||
         std::ranges::any_of(heads, reads, &Head::loss);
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
    needs.target.implies_classes = !resolved.empty() && resolved.back().has(LAMINA_TRAIT_SOFTMAX);
  }
  if (loss.is_list()) {
    if (layers.is_null())
      throw InputError(loss.location, "A list of losses needs a `model` of your own, with a layer for each to score.");
    needs.losses = inspect_listed_losses(registry, loss);
  } else if (!loss.is_null()) {
    const bool ends_in_softmax = needs.target.implies_classes;
    needs.target = needs_of(resolve_layer(registry.loss(loss), loss));
    needs.target.implies_classes |= ends_in_softmax;
    needs.target.implies_values &= !ends_in_softmax;
  }
  return needs;
}

Model build_model(const Registry& registry, const Value& layers, const Value& loss, const DataShape& data,
                  const Value& freeze, const InputFinder& find_inputs) {
  Model model;
  model.data = data;
  const std::vector<WantedOutput> wanted = make_heads(registry, loss, model);
  build_layers(registry, layers, wanted, freeze, find_inputs, model);
  attach_heads(model, wanted);
  return model;
}

Model cut_model(const Model& model, int last, const Plugin& loss) {
  Model cut;
  cut.data = {model.data.inputs, 0, model.width_of(last)};
  cut.layers.assign(model.layers.begin(), model.layers.begin() + last + 1);
  for (const Layer& layer : cut.layers) {
    for (const int tensor : layer.tensors) cut.tensors.push_back(model.tensors[tensor]);
  }
  Head& head = cut.heads.emplace_back(resolve_layer(loss, loss.spec.type), TargetShape{.targets = cut.data.targets});
  instantiate(head.loss);
  head.loss.source = last;
  attach_heads(cut, std::array{WantedOutput{{}, cut.data.targets}});
  return cut;
}

std::string structure_key(const Model& model) {
  std::string key;
  for (const Layer& layer : model.layers) append_structure(key, layer);
  for (const Head& head : model.heads) {
    append_structure(key, head.loss);
    key += fmt::format("{} {}\n", head.target.first, head.first_output);
  }
  for (const TensorInfo& tensor : model.tensors) key += fmt::format(" {}", tensor.owner);
  return key;
}

}  // namespace lamina
