#pragma once

#include "engine/common.h"

namespace lamina {

/// Updates one trial's trained tensors. The arrays lie as `layout` says, and `second` is read only under Adam's rules.
template <class S>
void cpu_update(UpdateRule rule, const TensorLayout& layout, const UpdateScalars<S>& scalars, const S* gradients,
                S* weights, S* first, S* second);

}  // namespace lamina
