#pragma once

#include <span>
#include <vector>

#include "conformance/subject.h"

namespace lamina::conformance {

struct Call {
  int dtype = LAMINA_FLOAT64;
  int mode = LAMINA_MODE_TRAINING;
  bool backward = true;
  /// False as for the first layer of a model.
  bool input_gradient = true;
};

struct Results {
  Matrix output;
  /// For each argument. Without values where there is none.
  std::vector<Matrix> gradients;
  /// A general layer's state after the call, a pointwise layer's slope, a loss's prediction.
  std::vector<Matrix> others;

  std::vector<const Matrix*> all() const;
};

/// Calls the plugin on the CPU, on guarded arrays, with an entry of `trials` for each trial. Throws where it writes
/// what it must not, or does not write what it must.
std::vector<Results> run_directly(const Subject& subject, std::span<const Inputs> trials, const Call& call);
Results run_directly(const Subject& subject, const Inputs& inputs, const Call& call);

}  // namespace lamina::conformance
