#pragma once

#include "engine/engine.h"

namespace lamina {

/// On the calling thread's GPU.
void train_rbm_on_gpu(std::span<Rbm> stack, const RbmTraining& training, const Samples& samples);

}  // namespace lamina
