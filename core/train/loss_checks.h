#pragma once

#include "model/model.h"
#include "prepare/dataset.h"

namespace lamina {

/// Refuses a loss that does not suit the values of its targets, or whose predictions could not be told apart.
void check_losses(const Model& model, const Dataset& data);

}  // namespace lamina
