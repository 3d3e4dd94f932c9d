#pragma once

// The entries of a list of layers that compute nothing, and so are the core's own: they arrange other layers, or lay
// columns side by side.

#include <span>

#include "model/model.h"

namespace lamina {

enum class Structure { repeat, concat, columns, none };

/// In the order of `Structure`. Each looks like a general plugin without code.
std::span<const Plugin> structural_layers();

Structure structure_of(const Layer& layer);

/// Checks an entry of a list of layers. A plugin takes the place of a structure of the same name.
Layer resolve_entry(const Registry& registry, const Value& entry);

/// Checks that this is a list, and not empty.
const std::vector<Value>& layer_list(const Value& layers);

}  // namespace lamina
