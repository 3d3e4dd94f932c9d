#pragma once

#include "base/value.h"
#include "prepare/dataset.h"

namespace lamina {

/// Fills in those of `model`, `loss`, `optimizer`, `schedule`, `train.epochs` and `train.batch_size` that are null in
/// a checked config. Components may be left in short form. It sets `train.patience` only when it also chooses the
/// epochs, so that a run's `config.yaml`, which pins them, repeats a run without patience too.
void choose_defaults(Value& config, const Dataset& data);

}  // namespace lamina
