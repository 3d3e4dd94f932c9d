#pragma once

#include "model/heads.h"

namespace lamina {

/// Fills in the model's layers, their tensors, `layers_config` and the source of each head's loss. On the way to each
/// of `wanted`, the last layer with a width option may leave that out.
void build_layers(const Registry& registry, const Value& layers, std::span<const WantedOutput> wanted,
                  const Value& freeze, const InputFinder& find_inputs, Model& model);

}  // namespace lamina
