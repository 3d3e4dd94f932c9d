#pragma once

#include <map>
#include <vector>

#include "train/recipe.h"

namespace lamina {

/// Values for some of `Model::tensors`, by index.
using StartingWeights = std::map<int, std::vector<double>>;

/// Adds what the file of `train.init_from`, if a checked config has one, asks of the preprocessing.
void add_starting_needs(const Value& config, DataNeeds& needs);

/// Reads the file that `train.init_from` names, if there is one. Tensors match by name. The layers after the last one
/// that the file holds start afresh, and so does a last layer that has another shape or predicts something else.
StartingWeights read_starting_weights(const Recipe& recipe, const Preprocessing& preprocessing);

/// A config as the user wrote it. Where it leaves the model and the effort open, and its starting weights begin with a
/// Linear, it gets `effort: quick`, whose layers those weights can fit.
Value with_effort_of_starting_weights(Value given);

}  // namespace lamina
