#pragma once

#include "prepare/dataset.h"

namespace lamina::series {

bool has_scaled_windows(const Dataset& data);

/// For scaled windows and a checked config whose model is automatic, fills in that model's size and how it is trained.
void choose_network(Value& config, const Dataset& data);

/// An output of 0 is the smoothed forecast, so a network that starts there need learn only what that misses.
void start_outputs_at_zero(Value& layers);

}  // namespace lamina::series
