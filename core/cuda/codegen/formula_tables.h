#pragma once

#include <cstdint>
#include <vector>

#include "model/model.h"

namespace lamina {

/// The numbers that formulas read from device memory: a trial's real-valued options, and the operands' constants.
struct FormulaTables {
  explicit FormulaTables(const Model& model);

  std::vector<double> options;
  std::vector<double> constants;
  /// Where each layer's part begins, as `layer_at` counts them.
  std::vector<std::int64_t> first_options;
  std::vector<std::int64_t> first_constants;
  /// The options end with the weight of each listed loss.
  std::int64_t first_head_weight = 0;
};

}  // namespace lamina
