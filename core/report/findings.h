#pragma once

#include <span>

#include "report/summary.h"

namespace lamina {

/// The share of the rows that the report's band is to hold.
inline constexpr double reported_share = 0.8;

/// One model of a saved ensemble, with what it trained on.
struct TrainedMember {
  const Job& job;
  const Weights& weights;
  const Dataset& data;
  Preprocessing preprocessing;
  double ensemble_weight = 1;
};

/// Fills in `results.importance` and `results.band`. `scored` has the rows that `results.outputs` are for, and
/// `intervals` is `ModelFile::intervals`.
void add_findings(Results& results, Device& device, std::span<const TrainedMember> members, const Dataset& scored,
                  const Value& intervals);

}  // namespace lamina
