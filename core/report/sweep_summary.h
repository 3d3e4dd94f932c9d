#pragma once

#include <vector>

#include "report/summary.h"
#include "sweep/search.h"

namespace lamina {

/// What a finished sweep has to show.
struct SweepResults {
  /// The results of the saved model, with a `sweep` object in the summary.
  Results results;
  /// The best member's data set, with the rows that the saved model was scored on.
  Dataset data;
  /// Every trial, the best first.
  std::vector<Standing> ranking;
  /// The fits that the saved model averages, the best first.
  std::vector<KeptFit> members;

  const Recipe& recipe() const { return members.front().fit->recipe; }
};

/// The summary lacks only the times. `members` is not empty, and `intervals` are those of their model file.
SweepResults summarise_sweep(Device& device, const Study& study, const SearchState& state, const SearchWork& work,
                             std::vector<KeptFit> members, const Value& intervals);

/// "Swept 256 models in 1.2 s on cuda:0. The saved model is ..."
std::string sweep_outcome_text(const Value& summary);

}  // namespace lamina
