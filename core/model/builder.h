#pragma once

#include "model/model.h"

namespace lamina {

/// Fills in the model's layers, their tensors and `layers_config`. The last layer with a width option may leave that
/// to `wanted_width`.
void build_layers(const Registry& registry, const Value& layers, int wanted_width, const Value& freeze,
                  const InputFinder& find_inputs, Model& model);

}  // namespace lamina
