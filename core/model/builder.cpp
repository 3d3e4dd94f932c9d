#include "model/builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/embedding.h"
#include "model/instance.h"
#include "model/layer_names.h"
#include "model/sharing.h"
#include "model/structure.h"

namespace lamina {
namespace {

constexpr std::size_t most_repeated_layers = 10'000;

using Columns = std::vector<LaminaColumn>;

/// The factor by which a layer narrows the rows.
int parts_of(Layer probe) {
  if (probe.plugin.abi->kind != LAMINA_KIND_POINTWISE) return 1;
  instantiate(probe);
  return declared_parts(declared_operands(probe));
}

/// The place in this list of the layer with that name or position, or -1. Only places before `end` count.
int place_in(const std::vector<Layer>& layers, const Value& reference, int end) {
  for (int i = 0; i < end; ++i) {
    const Value& name = layers[i].options.at("name");
    if (reference_text(reference) == std::to_string(i)) return i;
    if (!name.is_null() && reference_text(name) == reference_text(reference)) return i;
  }
  return -1;
}

/// The place in this list of a loss's `output`, which is the last layer by default, or -1.
int place_of_output(const std::vector<Layer>& layers, const Value& output) {
  const int count = static_cast<int>(layers.size());
  return output.is_null() ? count - 1 : place_in(layers, output, count);
}

/// For each layer of a list, the width that it gets if its config gives none, or 0. The width that is wanted of an
/// output goes to the last layer before it that has a width option. With several outputs, that search follows `from`.
std::vector<int> open_widths(const std::vector<Layer>& layers, std::span<const WantedOutput> wanted) {
  std::vector<int> widths(layers.size());
  for (auto [output, width] : wanted) {
    int at = place_of_output(layers, output);
    while (at >= 0 && option_of_type(layers[at].plugin, LAMINA_OPTION_WIDTH) == nullptr) {
      if (width > 0) width *= parts_of(layers[at]);
      const std::vector<Value> from = wiring_key(layers[at], "from").as_list();
      at = from.empty() || wanted.size() == 1 ? at - 1 : place_in(layers, from.front(), at);
    }
    if (at >= 0 && widths[at] == 0) widths[at] = width;
  }
  return widths;
}

void require_listed(const Layer& loss, const Value& output, const std::vector<Layer>& layers) {
  if (output.is_null()) return;
  const std::string name = reference_text(output);
  if (name == "input" || place_in(layers, name.substr(0, name.find('.')), static_cast<int>(layers.size())) >= 0) return;
  std::vector<std::string> names;
  for (const Layer& layer : layers) {
    if (const Value& own = layer.options.at("name"); !own.is_null()) names.push_back(reference_text(own));
  }
  throw InputError(output.location, fmt::format("In {}: `output` names '{}', but no layer has that name.{}",
                                                loss.label(), name, suggestion(name, names)));
}

/// The layer's width option if the config leaves that out, and otherwise null.
const char* open_width_option(const Layer& layer) {
  const char* option = option_of_type(layer.plugin, LAMINA_OPTION_WIDTH);
  return option != nullptr && layer.options.at(option).is_null() ? option : nullptr;
}

/// "loss.0 (MSE) and loss.1 (MAE)" for the first two losses that score the same layer of this list. Otherwise empty.
std::string losses_on_one_layer(const std::vector<Layer>& layers, std::span<const WantedOutput> wanted,
                                const Model& model) {
  for (std::size_t second = 1; second < wanted.size(); ++second) {
    const int place = place_of_output(layers, wanted[second].layer);
    for (std::size_t first = 0; place >= 0 && first < second; ++first) {
      if (place_of_output(layers, wanted[first].layer) == place)
        return model.heads[first].loss.label() + " and " + model.heads[second].loss.label();
    }
  }
  return {};
}

/// For a layer that gets no width from a loss. If two `losses` score one layer, one of them was probably meant for it.
void blame_repeated_output(const Layer& layer, const std::string& losses) {
  const char* option = open_width_option(layer);
  if (losses.empty() || option == nullptr || !wiring_key(layer, "share").is_null()) return;
  refuse(layer, fmt::format("No loss gives it a width, and {} score the same layer. Change the `output` of one, or "
                            "give this layer `{}`.",
                            losses, option));
}

class Builder {
 public:
  Builder(const Registry& registry, const Value& layers, const Value& freeze, const InputFinder& find_inputs,
          Model& model)
      : registry_(registry),
        find_inputs_(find_inputs),
        model_(model),
        names_(layers),
        outputs_{model_columns(model.data)},
        unmatched_freeze_(freeze.as_list()) {}

  /// Returns the list in full form.
  Value add_layers(const Value& list, const Scope& scope, std::span<const WantedOutput> wanted) {
    std::vector<Layer> layers;
    for (const Value& item : layer_list(list)) layers.push_back(resolve_entry(registry_, item));
    const std::vector<int> widths = open_widths(layers, wanted);
    // A misspelt or repeated `output` would otherwise be reported as the missing width of the layer that was meant.
    for (std::size_t i = 0; scope.outer == nullptr && i < wanted.size(); ++i)
      require_listed(model_.heads[i].loss, wanted[i].layer, layers);
    const std::string repeated = losses_on_one_layer(layers, wanted, model_);
    Value resolved = Value::list();
    for (std::size_t i = 0; i < layers.size(); ++i) {
      Layer& layer = layers[i];
      names_.begin(layer, scope, i);
      if (widths[i] == 0) blame_repeated_output(layer, repeated);
      const std::string position = scope.positions + std::to_string(i);
      const bool named_in_freeze = take_freeze(layer.name, position);
      layer.frozen = scope.frozen || named_in_freeze;
      add_entry(layer, scope, position, widths[i]);
      names_.finish(layer.name, scope, i, latest_);
      resolved.push_back(layer.options);
    }
    if (scope.outer == nullptr) model_.names_by_path = names_.names_by_path();
    return resolved;
  }

  void find_outputs(std::span<const WantedOutput> wanted) {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      Layer& loss = model_.heads[i].loss;
      loss.source = wanted[i].layer.is_null() ? latest_ : names_.find(loss, "output", wanted[i].layer, {}).output;
      if (loss.source == input_layer) refuse(loss, "Its output is the model's input, which no layer has changed.");
    }
    branches_ |= model_.has_listed_losses();
  }

  void check() const {
    if (!unmatched_freeze_.empty()) {
      const std::string name = reference_text(unmatched_freeze_.front());
      throw InputError(unmatched_freeze_.front().location,
                       fmt::format("There is no layer '{}' to freeze.{}", name, suggestion(name, names_.all())));
    }
    if (!branches_) return;
    std::vector<bool> is_read(outputs_.size());
    for (const Head& head : model_.heads) is_read[head.loss.source + 1] = true;
    for (const Layer& layer : model_.layers) {
      for (const int source : layer.sources()) {
        is_read[source + 1] = true;
        check_indices(layer, output_of(source));
      }
    }
    for (std::size_t i = 0; i < model_.layers.size(); ++i) {
      if (!is_read[i + 1])
        refuse(model_.layers[i], model_.has_listed_losses()
                                     ? "No layer and no loss uses its output. Name it in a later `from` or in a loss's "
                                       "`output`, or remove it."
                                     : "No layer uses its output. Name it in a later `from`, or remove it.");
    }
  }

 private:
  const Columns& output_of(int layer) const { return outputs_[layer + 1]; }
  int width_of(int layer) const { return static_cast<int>(output_of(layer).size()); }

  bool take_freeze(const std::string& name, const std::string& position) {
    return std::erase_if(unmatched_freeze_, [&](const Value& item) {
             return reference_text(item) == name || reference_text(item) == position;
           }) > 0;
  }

  /// Once one branch embeds categories, all branches get them as indices, which mean nothing as numbers.
  static void check_indices(const Layer& layer, const Columns& input) {
    const bool passes_them_on =
        !layer.runs.empty() || (layer.embedding && layer.embedding->form != Embedding::Form::projections);
    if (passes_them_on || layer.has(LAMINA_TRAIT_CATEGORY_INDICES) ||
        std::ranges::count(input, LAMINA_COLUMN_CATEGORY, &LaminaColumn::kind) == 0)
      return;
    refuse(layer,
           "It would take the indices of categories for numbers. Put an Embedding before it, or leave those columns "
           "out with Columns.");
  }

  void add_entry(Layer& layer, const Scope& scope, const std::string& position, int wanted_width) {
    const Structure structure = structure_of(layer);
    std::vector<int> sources = find_sources(layer, scope);
    const std::optional<int> owner = find_owner(layer, scope);
    if (structure == Structure::concat) return add_concat(layer, sources);
    if (structure == Structure::columns) return add_columns(layer);
    latest_ = sources.front();
    if (structure == Structure::repeat) {
      require_one(layer, sources);
      return add_copies(layer, scope, position);
    }
    fill_width(layer, wanted_width, owner);
    instantiate(layer);
    if (takes_second_input(layer)) {
      require_several(layer, sources);
      // Further inputs join one at a time, each by a layer of its own.
      for (std::size_t i = 1; i + 1 < sources.size(); ++i) {
        Layer step = layer;
        step.name += fmt::format(".{}", i);
        add_layer(step, sources[i]);
        if (!step.tensors.empty()) refuse(layer, "It has tensors, so `from` must name exactly two layers.");
      }
      add_layer(layer, sources.back());
    } else {
      require_one(layer, sources);
      add_layer(layer, add_children(layer, scope, position));
    }
    if (owner) share_parameters(layer, model_.layers[*owner], model_);
  }

  std::vector<int> find_sources(const Layer& layer, const Scope& scope) {
    const Value from = wiring_key(layer, "from");
    if (from.is_null()) return {latest_};
    if (from.as_list().empty()) refuse(layer, "`from` is an empty list.");
    branches_ = true;
    std::vector<int> sources;
    for (const Value& name : from.as_list()) sources.push_back(names_.find(layer, "from", name, scope).output);
    return sources;
  }

  /// A layer that shares frozen parameters is frozen too.
  std::optional<int> find_owner(Layer& layer, const Scope& scope) const {
    const Value share = wiring_key(layer, "share");
    if (share.is_null()) return std::nullopt;
    if (structure_of(layer) == Structure::repeat || option_of_type(layer.plugin, LAMINA_OPTION_LAYERS) != nullptr)
      refuse(layer, "A list of layers cannot take `share`. Give it to each of them, as in `share: block.layers.0`.");
    if (structure_of(layer) != Structure::none) refuse(layer, "It has no parameters, so it cannot take `share`.");
    const auto [name, owner] = names_.find(layer, "share", share, scope);
    if (owner == input_layer) refuse(layer, "`share` names the model's input, which has no parameters.");
    if (std::ranges::count(repeats_, name) > 0)
      refuse(layer, fmt::format("`share` names a Repeat. Name one of its layers, such as {}.0.0.", name));
    layer.frozen = layer.frozen || model_.layers[owner].frozen;
    return owner;
  }

  static void require_one(const Layer& layer, const std::vector<int>& sources) {
    if (sources.size() == 1) return;
    refuse(layer, fmt::format("It takes one input, but `from` names {}. Join them first, with Concat, Add or Multiply.",
                              sources.size()));
  }

  static void require_several(const Layer& layer, const std::vector<int>& sources) {
    if (sources.size() < 2) refuse(layer, "It joins several inputs, so it needs a list such as `from: [left, right]`.");
  }

  void fill_width(Layer& layer, int wanted_width, std::optional<int> owner) const {
    const char* option = open_width_option(layer);
    if (option == nullptr) return;
    if (owner && wanted_width == 0) {
      const Layer& first = model_.layers[*owner];
      const bool goes_back = width_of(latest_) != first.input_width && width_of(latest_) == first.output_width;
      wanted_width = goes_back ? first.input_width : first.output_width;
    }
    if (wanted_width == 0)
      refuse(layer,
             fmt::format("`{}` is missing. Only the last layer that has it before a loss may leave it out.", option));
    layer.options.set(option, wanted_width);
  }

  /// Tensors are named as in a Sequential of Sequentials: `block.2.0.weight` is of the first layer of the third copy.
  void add_copies(Layer& repeat, const Scope& scope, const std::string& position) {
    repeats_.push_back(repeat.name);
    std::vector<Value> copies;
    for (std::int64_t copy = 0; copy < repeat.options.at("times").integer(); ++copy) {
      if (names_.count() > most_repeated_layers)
        throw InputError(repeat.options.location, fmt::format("This makes over {} layers.", most_repeated_layers));
      const Scope inner{fmt::format("{}.{}.", repeat.name, copy), fmt::format("{}.{}.", position, copy), repeat.frozen,
                        &scope};
      copies.push_back(add_layers(repeat.options.at("layers"), inner, {}));
    }
    // A block's width may be filled in differently in each copy, and then stays open.
    if (!copies.empty() && std::ranges::count(copies, copies.front()) == std::ssize(copies))
      repeat.options.set("layers", copies.front());
  }

  /// Returns the layer whose output the children start from, or nothing for a layer that is no block.
  std::optional<int> add_children(Layer& block, const Scope& scope, const std::string& position) {
    const char* children = option_of_type(block.plugin, LAMINA_OPTION_LAYERS);
    if (children == nullptr) return std::nullopt;
    const int source = latest_;
    const Scope inner{fmt::format("{}.{}.", block.name, children), fmt::format("{}.{}.", position, children),
                      block.frozen, &scope};
    block.options.set(children,
                      add_layers(block.options.at(children), inner, std::array{WantedOutput{{}, width_of(source)}}));
    if (latest_ == source) refuse(block, "It has no layer, since it repeats them 0 times.");
    if (model_.members_of(latest_) != model_.members_of(source))
      refuse(block, "Its layers repeat the rows for members, which must happen before the block.");
    return source;
  }

  void check_members(const Layer& layer, int other) const {
    if (model_.members_of(other) == layer.members) return;
    refuse(layer, "Only some of its inputs have a row for each member. Let the model branch after that layer.");
  }

  void add_layer(Layer& layer, std::optional<int> second_input) {
    layer.source = latest_;
    layer.input_width = width_of(latest_);
    count_members(layer, model_);
    if (second_input) check_members(layer, *second_input);
    if (layer.plugin.abi->kind == LAMINA_KIND_GENERAL)
      return append(layer, set_up_general(layer, model_, output_of(latest_)));
    if (layer.plugin.abi->kind == LAMINA_KIND_EMBEDDING)
      return append(layer, set_up_embedding(layer, model_, output_of(latest_)));
    bind_operands(layer, model_, second_input);
    append(layer, Columns(layer.output_width, {LAMINA_COLUMN_DERIVED, 0, -1}));
  }

  void add_concat(Layer& layer, const std::vector<int>& sources) {
    require_several(layer, sources);
    for (const int source : sources) layer.runs.push_back({source, 0, width_of(source)});
    add_runs(layer);
  }

  void add_columns(Layer& layer) {
    if (!wiring_key(layer, "from").is_null()) refuse(layer, "It reads the data itself, so it takes no `from`.");
    if (!find_inputs_) refuse(layer, "It needs a plain table, and not a time series or sound.");
    const std::vector<Value> names = layer.options.at("names").as_list();
    if (names.empty()) refuse(layer, "`names` is an empty list.");
    for (const int input : find_inputs_(names)) {
      if (layer.runs.empty() || layer.runs.back().first + layer.runs.back().count != input)
        layer.runs.push_back({input_layer, input, 0});
      ++layer.runs.back().count;
    }
    branches_ = true;
    add_runs(layer);
  }

  void add_runs(Layer& layer) {
    layer.source = layer.runs.front().source;
    layer.members = model_.members_of(layer.source);
    Columns columns;
    for (const auto& [source, first, count] : layer.runs) {
      check_members(layer, source);
      const auto start = output_of(source).begin() + first;
      columns.insert(columns.end(), start, start + count);
      try {
        check_width(std::ssize(columns));
      } catch (const InputError& error) {
        refuse(layer, error.what());
      }
    }
    layer.input_width = layer.output_width = static_cast<int>(columns.size());
    append(layer, std::move(columns));
  }

  void append(const Layer& layer, Columns output) {
    latest_ = static_cast<int>(model_.layers.size());
    model_.layers.push_back(layer);
    outputs_.push_back(std::move(output));
  }

  const Registry& registry_;
  const InputFinder& find_inputs_;
  Model& model_;
  LayerNames names_;
  /// The model's input, and then each layer's output.
  std::vector<Columns> outputs_;
  std::vector<Value> unmatched_freeze_;
  /// The path of each Repeat so far.
  std::vector<std::string> repeats_;
  /// The layer whose output the next one takes, unless that has `from`.
  int latest_ = input_layer;
  bool branches_ = false;
};

}  // namespace

void build_layers(const Registry& registry, const Value& layers, std::span<const WantedOutput> wanted,
                  const Value& freeze, const InputFinder& find_inputs, Model& model) {
  Builder builder(registry, layers, freeze, find_inputs, model);
  model.layers_config = builder.add_layers(layers, {}, wanted);
  if (model.layers.empty()) throw InputError(layers.location, "The model has no layer, since it repeats them 0 times.");
  builder.find_outputs(wanted);
  builder.check();
}

}  // namespace lamina
