#pragma once

#include <span>
#include <string>
#include <vector>

#include "prepare/prediction.h"
#include "series/closed_loop.h"

namespace lamina::series {

/// For each series of the file, the `steps` rows after its last known target: series, time and predictions. With an
/// `interval` above 0, each target also gets the bounds that hold that share of its values.
std::vector<OutputColumn> forecast_table(InputFile& file, std::vector<Forecaster> members,
                                         std::span<const std::string> per_target, int steps, bool fp64,
                                         double interval = 0);

}  // namespace lamina::series
