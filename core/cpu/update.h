#pragma once

#include "engine/common.h"

namespace lamina {

/// Updates one trial's trained tensors, once it has added up the gradients of those that are shared. The arrays lie as
/// `layout` says, and `second` is read only where the rule has it.
template <class S>
void cpu_update(UpdateRule rule, const TensorLayout& layout, const UpdateScalars<S>& scalars, S* gradients, S* weights,
                S* first, S* second);

}  // namespace lamina
