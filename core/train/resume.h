#pragma once

#include "engine/engine.h"
#include "prepare/dataset.h"
#include "train/recipe.h"
#include "train/trial_state.h"

namespace lamina {

/// `{train, validation, test}`.
Value row_counts(const Dataset& data);

/// What a run is: its config, its data's fingerprint, its plugins' versions, and where it runs.
/// `checked` is the config before its automatic choices were made, and `config` is the complete one.
Value run_identity(const Value& checked, const Value& config, const Dataset& data, const Registry& registry,
                   const Device& device);

/// Whether release 1.0.0 began the run of this saved identity, which may be null. See `DataNeeds::is_begun_by_1_0`.
bool is_begun_by_1_0(const Value& saved);

/// Gives the choices that were automatic, and still are, their saved values, since they might now come out differently:
/// with more epochs, or in another release. For the same reason a fine-tuning run keeps its saved preprocessing.
void keep_saved_choices(const Value& saved, Value& checked, DataNeeds& needs);
/// The same for a sweep, in the config as the user wrote it.
void keep_saved_sweep_choices(const Value& saved, Value& given);

/// Refuses to go on with other data or other settings, and says what changed. Warns of a change that only rounds
/// otherwise, such as another device. `place` is the file that holds `saved`.
void check_same_run(const Value& saved, const Value& present, const Location& place);

/// Refuses a rank whose data, settings or build are not those of rank 0. Its files may lie elsewhere.
void check_same_as_leader(const Value& leaders, const Value& own);

/// Says where the run goes on from, and what a change of `train.epochs` does to its schedule.
/// Refuses fewer epochs than are done.
void announce_resume(const Value& saved, const Recipe& recipe, const TrialProgress& progress);

}  // namespace lamina
