#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace lamina {

/// A restricted Boltzmann machine with Bernoulli hidden units.
struct Rbm {
  /// [hidden][visible], as an affine layer stores them.
  std::vector<double> weights;
  std::vector<double> hidden_bias;
  std::vector<double> visible_bias;
  /// The visible units are normal with variance 1, and otherwise Bernoulli.
  bool is_gaussian = false;
};

/// How one-step contrastive divergence trains it.
struct RbmTraining {
  std::int64_t epochs = 1;
  int batch_size = 1;
  double lr = 0;
  double momentum = 0;
  double weight_decay = 0;
  /// Decides the order of the rows and the hidden units' states.
  std::uint64_t seed = 0;
  bool fp64 = false;
  /// Gets each epoch's mean squared error of reconstruction. An error that is not finite ends the training.
  std::function<void(double)> after_epoch = {};
};

}  // namespace lamina
