#pragma once

#include "model/model.h"
#include "prepare/preprocessing.h"

namespace lamina {

/// Weights are shared by position, and each column numbers its own categories. So this refuses layers that would give
/// one weight to different categories.
void check_shared_categories(const Model& model, const Preprocessing& preprocessing);

}  // namespace lamina
