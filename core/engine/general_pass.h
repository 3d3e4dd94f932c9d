#pragma once

#include <lamina/abi.h>

#include <functional>

#include "plan/plan.h"

namespace lamina {

/// How a back end's buffers (null for -1), tensors and their gradients look to a plugin.
struct GeneralViews {
  std::function<LaminaView(int)> buffer;
  std::function<LaminaView(int)> tensor;
  std::function<LaminaView(int)> gradient;
};

/// Calls a general layer. `pass` comes with the device's own fields: counts, seeds, step, stream and callbacks.
/// Its rows are those of the batch, before any are repeated for members.
void run_general_pass(const Model& model, const Plan& plan, const TensorLayout& layout, const Stage& stage,
                      bool backward, const GeneralViews& views, LaminaPass pass);

}  // namespace lamina
