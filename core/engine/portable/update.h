#pragma once

// What Lamina adds to an optimizer's formulas. It is compiled for the CPU and, by NVRTC, for the GPU.

#include <lamina/detail/scalar.h>

namespace lamina {

/// What clipping multiplies the gradient by, as in PyTorch's clip_grad_norm_.
template <class S> LAMINA_INLINE S clip_factor(S clip_norm, S squared_norm) {
  const S factor = clip_norm / (scalar::sqrt(squared_norm) + S(1e-6));
  return clip_norm == 0 || factor > 1 ? S(1) : factor;
}

/// The share of a step's weights in their moving average. As in PyTorch, the average starts as the first step's.
LAMINA_INLINE double average_gain(double decay, Index step) { return step == 0 ? 1 : 1 - decay; }

}  // namespace lamina
