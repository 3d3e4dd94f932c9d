#pragma once

#include "model/model_file.h"

namespace lamina {

/// The model up to the layer with this name, whose outputs it then gives in place of predictions.
ModelFile up_to_layer(const ModelFile& file, const std::string& name, const Registry& registry);

}  // namespace lamina
