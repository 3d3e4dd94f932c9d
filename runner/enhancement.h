#pragma once

#include "inference.h"

namespace lamina {

/// `predict` for a model of sound: a file, a folder or a Pfile. Returns the result for --json.
Value enhance(LoadedModel& model, const Arguments& arguments);

/// `evaluate` for a model of sound. --output gets each clip in the folders noisy, clean and enhanced.
Value evaluate_sound(LoadedModel& model, const Arguments& arguments);

}  // namespace lamina
