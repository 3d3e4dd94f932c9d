#pragma once

#include "base/value.h"
#include "registry/registry.h"

namespace lamina {

/// A JSON Schema (draft 7) of the config, with the layers and losses of `registry`.
Value config_schema(const Registry& registry);

}  // namespace lamina
