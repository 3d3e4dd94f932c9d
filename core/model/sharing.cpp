#include "model/sharing.h"

#include <fmt/core.h>

#include "model/instance.h"
#include "model/safetensors.h"

namespace lamina {
namespace {

std::vector<int> parameters_of(const Layer& layer, const Model& model) {
  std::vector<int> parameters = layer.tensors;
  std::erase_if(parameters, [&](int tensor) { return !model.tensors[tensor].is_parameter; });
  return parameters;
}

/// "weight [4, 3], bias [4]".
std::string shapes_text(const Layer& layer, const Model& model) {
  std::vector<std::string> parts;
  for (const int index : parameters_of(layer, model)) {
    const TensorInfo& tensor = model.tensors[index];
    parts.push_back(fmt::format("{} {}", tensor.name.substr(layer.name.size() + 1), shape_text(tensor.shape)));
  }
  return join(parts);
}

/// Whether the layer goes back from the owner's outputs to its inputs, as a tied decoder does.
bool mirrors(const Layer& layer, const Layer& owner) {
  return layer.has(LAMINA_TRAIT_AFFINE) && !layer.has(LAMINA_TRAIT_PER_MEMBER) &&
         layer.input_width != layer.output_width && layer.input_width == owner.output_width &&
         layer.output_width == owner.input_width;
}

void tie(Model& model, int tensor, int owner, bool transposed) {
  const TensorInfo& first = model.tensors[owner];
  model.tensors[tensor].owner = first.is_shared() ? first.owner : owner;
  model.tensors[tensor].transposed = transposed != first.transposed;
}

}  // namespace

void share_parameters(const Layer& layer, const Layer& owner, Model& model) {
  const std::vector<int> own = parameters_of(layer, model);
  const std::vector<int> theirs = parameters_of(owner, model);
  if (own.empty()) refuse(layer, "It has no parameters, so it cannot take `share`.");
  if (layer.plugin.abi != owner.plugin.abi)
    refuse(layer, fmt::format("`share` names {}, which is of another type.", owner.label()));
  if (layer.frozen != owner.frozen)
    refuse(layer, fmt::format("It is frozen, but its parameters are those of {}. Freeze that one.", owner.label()));
  if (mirrors(layer, owner)) return tie(model, own.front(), theirs.front(), true);
  if (shapes_text(layer, model) != shapes_text(owner, model)) {
    refuse(layer, fmt::format("It needs {}, but {} has {}.", shapes_text(layer, model), owner.label(),
                              theirs.empty() ? "no parameters" : shapes_text(owner, model)));
  }
  for (std::size_t i = 0; i < own.size(); ++i) tie(model, own[i], theirs[i], false);
}

std::vector<double> shared_values(const TensorInfo& tensor, const std::vector<double>& of_owner) {
  std::vector<double> values = of_owner;
  for (std::int64_t i = 0; tensor.transposed && i < tensor.size(); ++i)
    values[i] = of_owner[i % tensor.shape[1] * tensor.shape[0] + i / tensor.shape[1]];
  return values;
}

void copy_shared(const Model& model, Weights& weights) {
  for (std::size_t i = 0; i < model.tensors.size(); ++i) {
    const TensorInfo& tensor = model.tensors[i];
    if (tensor.is_shared()) weights[i] = shared_values(tensor, weights[tensor.owner]);
  }
}

}  // namespace lamina
