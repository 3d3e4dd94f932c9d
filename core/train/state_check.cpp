#include "train/state_check.h"

#include <algorithm>

namespace lamina {

void require_intact(bool holds, const Location& place, const char* what) {
  if (!holds) throw InputError(place, std::string("The file is damaged: ") + what + ".");
}

void check_state(const TrialState& state, const Recipe& recipe, const Dataset& data, const Location& place) {
  const TrialProgress& progress = state.progress;
  // The step at which a trial diverged is counted, and completes no epoch.
  const std::int64_t into_epoch = progress.steps - progress.epochs() * recipe.steps_per_epoch;
  const std::int64_t most = recipe.steps_per_epoch - (progress.status == TrialStatus::diverged ? 0 : 1);
  require_intact(into_epoch >= 0 && into_epoch <= most, place, "its steps and epochs do not agree");
  const bool has_best = progress.best_epoch > 0 || state.slots.contains(Slot::best_weights);
  require_intact(!has_best || data.validation.count() > 0, place, "it has a best epoch, but no validation rows");
}

void check_lone_state(const TrialState& state, const Recipe& recipe, const Dataset& data, const Location& place) {
  check_state(state, recipe, data, place);
  require_intact(state.progress.status != TrialStatus::diverged, place, "its status is not that of a single run");
  const bool is_whole = std::ranges::all_of(training_slots(recipe.job.trials.front()),
                                            [&](Slot slot) { return state.slots.contains(slot); }) &&
                        state.slots.contains(Slot::best_weights) == (state.progress.best_epoch > 0);
  require_intact(is_whole, place, "it lacks some of the weights or of the optimizer's state");
}

}  // namespace lamina
