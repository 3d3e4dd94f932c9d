#pragma once

#include <lamina/abi.h>

#include <functional>

#include "plan/plan.h"

namespace lamina {

/// Gives a plugin's view of a back end's buffer, tensor or gradient by its index. The view of buffer -1 is null.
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
