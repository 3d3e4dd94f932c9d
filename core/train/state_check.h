#pragma once

#include "train/recipe.h"
#include "train/trial_state.h"

namespace lamina {

/// Refuses the file at `place` unless `holds`. `what` completes "The file is damaged: ".
void require_intact(bool holds, const Location& place, const char* what);

/// Refuses a saved state that training by this recipe cannot have reached. A checksum does not rule that out, since
/// any program can write one.
void check_state(const TrialState& state, const Recipe& recipe, const Dataset& data, const Location& place);

/// The same for a single run, which saves all of its state, and saves nothing once it has diverged.
void check_lone_state(const TrialState& state, const Recipe& recipe, const Dataset& data, const Location& place);

}  // namespace lamina
