#pragma once

#include "prepare/preprocessing.h"

namespace lamina::tables {

/// Gives `fitted` the features of `earlier`, so that weights trained with those get the inputs that they know. Where
/// the targets are the same, their scales carry over too. Returns false, and changes nothing, for a table of other
/// columns.
bool inherit_preprocessing(Preprocessing& fitted, const Preprocessing& earlier, bool category_indices);

}  // namespace lamina::tables
