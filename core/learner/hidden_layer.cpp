#include "learner/hidden_layer.h"

#include <fmt/core.h>

#include <algorithm>

#include "audio/sound_kind.h"
#include "base/log.h"
#include "table/text.h"

namespace lamina {
namespace {

/// A layer that has a name may still be asked for by its position.
std::string name_in_config(const Model& model, const std::string& wanted) {
  const std::vector<Value>& layers = model.layers_config.items();
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (std::to_string(i) == wanted && layers[i].find("name") != nullptr) return layers[i].at("name").text();
  }
  return wanted;
}

/// The name of a `Repeat` stands for the last of its layers.
int layer_named(const Model& model, const std::string& wanted) {
  const std::string name = name_in_config(model, wanted);
  std::vector<std::string> names;
  int found = -1;
  for (const Layer& layer : model.layers) {
    if (layer.name == name || layer.name.starts_with(name + ".")) found = static_cast<int>(names.size());
    names.push_back(layer.name);
  }
  if (found >= 0) return found;
  throw InputError(fmt::format("{} is {}, but the model has no such layer.{} Its layers are {}.", option_name("layer"),
                               tables::in_quotes(name), suggestion(name, names), tables::some_of(names, 30)));
}

}  // namespace

ModelFile up_to_layer(const ModelFile& file, const std::string& name, const Registry& registry) {
  const TrainedModel& whole = file.members.front();
  if (audio::settings_of(whole.preprocessing) != nullptr)
    throw InputError(option_name("layer") + " does not go with a model of sound.");
  if (file.members.size() > 1) {
    throw InputError(fmt::format("{} needs one model, but this is an ensemble of {}, whose hidden units differ.",
                                 option_name("layer"), file.members.size()));
  }
  // The loss never runs. Only its link would, and this one has none.
  const auto model =
      std::make_shared<Model>(cut_model(*whole.model, layer_named(*whole.model, name), registry.loss("MSE")));
  for (int unit = 0; unit < model->output_width(); ++unit)
    model->hidden_names.push_back(fmt::format("{}_{}", name, unit));
  const auto weights = std::span(whole.weights).first(model->tensors.size());
  return {{{model, {weights.begin(), weights.end()}, whole.preprocessing}}, file.fp64};
}

}  // namespace lamina
