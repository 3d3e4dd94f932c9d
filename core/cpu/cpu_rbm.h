#pragma once

#include "engine/engine.h"

namespace lamina {

void train_rbm_on_cpu(std::span<Rbm> stack, const RbmTraining& training, const Samples& samples);

}  // namespace lamina
