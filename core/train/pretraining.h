#pragma once

#include <vector>

#include "engine/engine.h"
#include "train/recipe.h"

namespace lamina {

/// The layers that a `pretrain` section trains: the model's leading affine layers that a logistic function follows,
/// short of the output. Layers of noise may stand between them. A model with too few is an InputError.
std::vector<const Layer*> pretrained_layers(const Model& model, const Value& pretrain);

/// Trains those layers of `weights` as RBMs, one after another. Where that diverges, the weights are left not finite
/// and the result says so; otherwise it is empty.
std::string pretrain(Device& device, const Recipe& recipe, const Samples& samples, Weights& weights, bool tells_user);

}  // namespace lamina
