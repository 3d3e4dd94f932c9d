#include "learner/hidden_layer.h"

#include <fmt/core.h>

#include "audio/sound_kind.h"
#include "base/log.h"
#include "model/layer_names.h"
#include "table/text.h"

namespace lamina {
namespace {

/// The name of a `Repeat` stands for the last of its layers.
int layer_named(const Model& model, const std::string& name) {
  if (const std::vector<int> found = layers_named(model, name); !found.empty()) return found.back();
  const std::vector<std::string> names = layer_names(model);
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
  // A model needs a loss, but predicting only applies the loss's link function. MSE has none, so the outputs stay raw.
  const auto model =
      std::make_shared<Model>(cut_model(*whole.model, layer_named(*whole.model, name), registry.loss("MSE")));
  for (int unit = 0; unit < model->output_width(); ++unit)
    model->hidden_names.push_back(fmt::format("{}_{}", name, unit));
  const auto weights = std::span(whole.weights).first(model->tensors.size());
  return {{{model, {weights.begin(), weights.end()}, whole.preprocessing}}, file.fp64};
}

}  // namespace lamina
