#pragma once

#include "prepare/scoring.h"

namespace lamina {

/// Scores the labels, or each dense target by itself. The arguments are those of MetricTally.
std::unique_ptr<Scorer> score_targets(const Preprocessing& preprocessing, std::span<const std::string> per_target,
                                      bool is_bounded);

}  // namespace lamina
