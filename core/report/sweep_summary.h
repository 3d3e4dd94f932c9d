#pragma once

#include <vector>

#include "report/summary.h"
#include "sweep/search.h"

namespace lamina {

/// What a finished sweep has to show.
struct SweepResults {
  /// Of the saved model, with a `sweep` object in the summary.
  Results results;
  /// The best member's, with the rows that the saved model was scored on.
  Dataset data;
  /// Of every trial.
  std::vector<Standing> ranking;
  /// The saved model's, the best first.
  std::vector<KeptFit> members;

  const Recipe& recipe() const { return members.front().fit->recipe; }
};

/// The summary lacks only the times. `members` is not empty, and `intervals` are those of their model file.
SweepResults summarise_sweep(Device& device, const Study& study, const SearchState& state, const SearchWork& work,
                             std::vector<KeptFit> members, const Value& intervals);

/// "Trained 256 models in 1.2 s on cuda:0, in bf16. ..."
std::string sweep_outcome_text(const Value& summary);

}  // namespace lamina
