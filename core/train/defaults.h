#pragma once

#include "base/value.h"
#include "prepare/dataset.h"

namespace lamina {

/// Fills in those of `model`, `loss`, `optimizer`, `schedule`, `calibrate`, `train.epochs` and `train.batch_size` that
/// are automatic in a checked config, and clears the keys that only steer those choices. Components may be left in
/// short form. It sets `train.patience` only when it also chooses the epochs, so that a run's `config.yaml`, which pins
/// them, repeats a run without patience too.
void choose_defaults(Value& config, const Dataset& data);

}  // namespace lamina
