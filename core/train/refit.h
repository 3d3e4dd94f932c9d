#pragma once

// `train.refit`: once validation has shown how long to train, the validation rows can train too.

#include <memory>

#include "train/trainer.h"

namespace lamina {

/// Refuses a config that asks for a refit which this data does not allow.
void check_refit(const Value& config, const Dataset& data);

/// A trainer that starts afresh on the training and the validation rows. Its schedule spans as many epochs as the
/// recipe's, so at the best epoch it has come as far as the first run had.
std::unique_ptr<Trainer> make_refit(Device& device, Recipe recipe, const Dataset& data);

}  // namespace lamina
