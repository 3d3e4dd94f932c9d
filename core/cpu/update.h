#pragma once

#include <span>

#include "engine/common.h"

namespace lamina {

/// One trial's arrays, which lie as the layout says.
template <class S> struct UpdateArrays {
  S* gradients;
  S* weights;
  /// The optimizer's.
  std::span<S* const> state;
  /// Null where the trial keeps no moving average.
  S* average;
};

/// Updates one trial's trained tensors, once it has added up the gradients of those that are shared. It overwrites
/// the gradients.
template <class S>
void cpu_update(const Job& job, const Trial& trial, const TensorLayout& layout, Rates rates, std::int64_t step,
                const UpdateArrays<S>& arrays);

}  // namespace lamina
