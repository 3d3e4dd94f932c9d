#pragma once

// `share`. A shared parameter is a tensor of its own that starts as a copy of its owner and gets the same, summed
// gradient. So the two stay equal, and every kernel treats them as it does any other tensor.

#include "model/model.h"

namespace lamina {

/// Makes the parameters of a layer that has been set up copies of those of `owner`.
void share_parameters(const Layer& layer, const Layer& owner, Model& model);

std::vector<double> shared_values(const TensorInfo& tensor, const std::vector<double>& of_owner);

/// Gives each shared tensor its owner's values.
void copy_shared(const Model& model, Weights& weights);

}  // namespace lamina
