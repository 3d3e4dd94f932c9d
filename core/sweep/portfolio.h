#pragma once

#include "base/value.h"

namespace lamina {

/// A config as the user wrote it. Under `effort: best` its `sweep` is completed by that of configs/portfolio.yaml, less
/// the settings that the config makes itself.
Value with_portfolio(Value given);

}  // namespace lamina
