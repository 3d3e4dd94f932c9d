#pragma once

#include <span>
#include <vector>

#include "prepare/preprocessing.h"

namespace lamina {

/// The inputs of the model that are made from these columns of a plain table, in the order in which they are named.
/// They are followed by the target statistics that depend only on these columns.
std::vector<int> inputs_of_columns(const Preprocessing& preprocessing, std::span<const Value> names);

}  // namespace lamina
