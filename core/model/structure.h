#pragma once

// `{type: Repeat, times: N, layers: [...]}` stands for N copies of some layers. It computes nothing, so it is part of
// the config's language and not a plugin.

#include <optional>

#include "registry/registry.h"

namespace lamina {

const ComponentSpec& repeat_spec();

/// The full form of a component that is a Repeat. A plugin of that name goes first.
std::optional<Value> resolve_repeat(const Registry& registry, const Value& component);

}  // namespace lamina
