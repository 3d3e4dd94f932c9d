#include "train/starting_weights.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/log.h"
#include "config/config.h"
#include "model/feature_tensor.h"
#include "model/model_file.h"
#include "model/safetensors.h"
#include "model/sharing.h"
#include "prepare/target_groups.h"

namespace lamina {
namespace {

/// What each input means, apart from its scale.
std::vector<std::string> input_names(const Preprocessing& preprocessing) {
  std::vector<std::string> names;
  for (const Feature& feature : preprocessing.features) {
    names.push_back(preprocessing.columns[feature.column]);
    names.insert(names.end(), feature.categories.begin(), feature.categories.end());
  }
  return names;
}

/// What one loss makes a layer's outputs mean.
struct HeadMeaning {
  /// The loss's `output`, which is null for the last layer.
  Value output;
  std::vector<std::string> names;

  bool matches(const HeadMeaning& other) const {
    return names == other.names && (output.is_null() || other.output.is_null() || output == other.output);
  }
};

/// `loss` is the full form of that section.
std::vector<HeadMeaning> meanings_of(const Preprocessing& whole, const Value& loss) {
  const auto names_in = [](const Preprocessing& own) {
    std::vector<std::string> names = own.classes;
    for (const Target& target : own.targets) names.push_back(target.name);
    return names;
  };
  if (whole.groups.empty()) return {{{}, names_in(whole)}};
  std::vector<HeadMeaning> meanings;
  for (std::size_t i = 0; i < whole.loss_groups.size() && i < loss.items().size(); ++i) {
    const Value* output = loss.items()[i].find("output");
    meanings.push_back(
        {output != nullptr ? *output : Value(), names_in(alone(whole, whole.groups[whole.loss_groups[i]]))});
  }
  return meanings;
}

/// For each head, whether the file is of a model that had other targets or classes there.
std::vector<bool> changed_heads(const TensorFile& file, const std::optional<Preprocessing>& earlier, const Model& model,
                                const Preprocessing& preprocessing) {
  if (!earlier) return std::vector<bool>(model.heads.size());
  const std::vector<HeadMeaning> before = meanings_of(*earlier, earlier->groups.empty() ? Value() : file.json("loss"));
  std::vector<bool> changed;
  for (const HeadMeaning& now : meanings_of(preprocessing, model.loss_config))
    changed.push_back(std::ranges::none_of(before, [&](const HeadMeaning& old) { return now.matches(old); }));
  return changed;
}

class Matcher {
 public:
  Matcher(const TensorFile& file, const Model& model) : file_(file), model_(model) {
    for (const Layer& layer : model.layers) {
      if (!own_tensors(layer).empty()) layers_.push_back(&layer);
    }
  }

  /// Sets aside the layers that start afresh: the last of each head that has changed, and new ones at the end.
  void find_new_heads(const std::vector<bool>& changed) {
    for (std::size_t head = 0; head < changed.size() && layers_.size() > 1; ++head) {
      const auto last = std::ranges::find(layers_, last_with_weights(model_.heads[head]));
      if (last == layers_.end()) continue;
      // With one head, a layer that the file lacks is among the new ones at the end.
      if (is_named(**last) ? changed[head] || !fits(**last) : changed.size() > 1) set_aside(last);
    }
    const std::size_t further_heads = changed.size() > 1 ? fresh_.size() : 0;
    while (!layers_.empty() && !is_named(*layers_.back())) set_aside(layers_.end() - 1);
    // Several layers left over on both sides are no new head, but names that do not line up.
    if (layers_.empty() || (fresh_.size() > further_heads + 1 && unused_layers().size() > further_heads + 1)) {
      const std::string wanted = fresh_.empty() ? "any layer" : fresh_.front()->label();
      throw InputError(file_.place(),
                       fmt::format("The file has no weights for {}. Tensors match by name, and no layer takes those "
                                   "of: {}. Give the layers those names with 'name'.",
                                   wanted, join(unused_layers())));
    }
  }

  StartingWeights load() const {
    StartingWeights weights;
    for (const Layer* layer : layers_) {
      for (const int index : own_tensors(*layer)) {
        const TensorInfo& tensor = model_.tensors[index];
        weights[index] = file_.values(tensor.name, tensor.shape);
        if (!std::ranges::all_of(weights[index], [](double x) { return std::isfinite(x); })) {
          throw InputError(file_.place(), fmt::format("Tensor '{}' holds values that are not finite.", tensor.name));
        }
      }
    }
    return weights;
  }

  /// The file may come from a model that did not share the tensors which this one shares.
  void warn_of_unequal_copies(const StartingWeights& loaded) const {
    for (const TensorInfo& tensor : model_.tensors) {
      const TensorFile::Tensor* stored = tensor.is_shared() ? file_.find(tensor.name) : nullptr;
      if (stored == nullptr || !loaded.contains(tensor.owner)) continue;
      if (file_.values(tensor.name, stored->shape) == shared_values(tensor, loaded.at(tensor.owner))) continue;
      warn(fmt::format("'{}' has values of its own for '{}'. That tensor is shared, and takes those of '{}'.",
                       file_.place().file, tensor.name, model_.tensors[tensor.owner].name));
    }
  }

  void report() const {
    for (const Layer* layer : fresh_) {
      notice(fmt::format("Fine-tuning: {} starts with new weights.", layer->label()));
      if (layer->frozen) warn(fmt::format("The frozen {} keeps random weights.", layer->label()));
    }
    const std::vector<std::string> unused = unused_layers();
    if (!unused.empty() && fresh_.empty()) {
      warn(fmt::format("'{}' has weights that the model does not take, for: {}.", file_.place().file, join(unused)));
    }
  }

 private:
  /// A shared tensor takes its owner's values, so a file need not hold it.
  std::vector<int> own_tensors(const Layer& layer) const {
    std::vector<int> own = layer.tensors;
    std::erase_if(own, [&](int index) { return model_.tensors[index].is_shared(); });
    return own;
  }

  bool is_named(const Layer& layer) const {
    return std::ranges::any_of(own_tensors(layer),
                               [&](int index) { return file_.find(model_.tensors[index].name) != nullptr; });
  }

  bool fits(const Layer& layer) const {
    return std::ranges::all_of(own_tensors(layer), [&](int index) {
      const TensorFile::Tensor* stored = file_.find(model_.tensors[index].name);
      return stored == nullptr || stored->shape == model_.tensors[index].shape;
    });
  }

  const Layer* last_with_weights(const Head& head) const {
    if (model_.heads.size() == 1) return layers_.back();
    int index = head.loss.source;
    while (index != input_layer && own_tensors(model_.layers[index]).empty()) index = model_.layers[index].source;
    return index == input_layer ? nullptr : &model_.layers[index];
  }

  void set_aside(std::vector<const Layer*>::iterator layer) {
    fresh_.insert(std::ranges::lower_bound(fresh_, *layer), *layer);
    layers_.erase(layer);
  }

  /// The file's layers with weights that are not loaded. Scalars are PyTorch's counters.
  std::vector<std::string> unused_layers() const {
    std::set<std::string> used = {feature_tensor_name}, unused;
    for (const Layer* layer : layers_) {
      for (const int index : layer->tensors) used.insert(model_.tensors[index].name);
    }
    for (const TensorInfo& tensor : model_.tensors) {
      if (tensor.is_shared()) used.insert(tensor.name);
    }
    for (const TensorFile::Tensor& tensor : file_.tensors()) {
      if (!tensor.shape.empty() && !used.contains(tensor.name))
        unused.insert(tensor.name.substr(0, tensor.name.rfind('.')));
    }
    return {unused.begin(), unused.end()};
  }

  const TensorFile& file_;
  const Model& model_;
  std::vector<const Layer*> layers_;
  std::vector<const Layer*> fresh_;
};

}  // namespace

void add_starting_needs(const Value& config, DataNeeds& needs) {
  const Value& source = config.at("train").at("init_from");
  if (source.is_null()) return;
  const TensorFile file(model_file_at(source.text()), source.location);
  if (std::optional<Preprocessing> earlier = stored_preprocessing(file)) {
    needs.inherited = std::make_shared<const Preprocessing>(std::move(*earlier));
    return;
  }
  for (const TensorFile::Tensor& tensor : file.tensors()) {
    if (tensor.shape.size() == 2) needs.input_widths.push_back(tensor.shape.back());
  }
}

Value with_effort_of_starting_weights(Value given) {
  const Value checked = check_config(given);
  const Value& source = checked.at("train").at("init_from");
  if (source.is_null() || !checked.at("model").is_null() || !checked.at("effort").is_null()) return given;
  const TensorFile file(model_file_at(source.text()), source.location);
  if (std::ranges::count(file.tensors(), "0.bias", &TensorFile::Tensor::name) > 0) given.set("effort", "quick");
  return given;
}

StartingWeights read_starting_weights(const Recipe& recipe, const Preprocessing& preprocessing) {
  const Value& source = recipe.config.at("train").at("init_from");
  if (source.is_null()) return {};
  const TensorFile file(model_file_at(source.text()), source.location);
  const std::optional<Preprocessing> earlier = stored_preprocessing(file);

  Matcher matcher(file, recipe.model());
  matcher.find_new_heads(changed_heads(file, earlier, recipe.model(), preprocessing));
  StartingWeights weights = matcher.load();
  matcher.report();
  matcher.warn_of_unequal_copies(weights);
  if (earlier && input_names(*earlier) != input_names(preprocessing)) {
    warn(fmt::format("'{}' was trained on other columns or categories, or on another order of them.",
                     file.place().file));
  }
  return weights;
}

}  // namespace lamina
