#include <lamina/optimizer.h>

struct OwnAdam {
  LAMINA_OPTION(lr, 1e-3, "The learning rate", .min = 0);
  LAMINA_PAIR(betas, (0.9, 0.999), "Decay of the gradient's mean and of its square", .min = 0, .below = 1);
  LAMINA_OPTION(weight_decay, 0.0, "Weight decay", .min = 0);
  LAMINA_STATE(mean, square);

  template <class T> auto update(double step) const {
    const T rate = lr / (1 - lamina::pow(betas[0], step)), scale = 1 / (1 - lamina::pow(betas[1], step));
    const T first = betas[0], second = betas[1], decay = weight_decay;
    return [=](T& weight, T gradient, bool decays, T& mean, T& square) {
      if (decays) gradient += decay * weight;
      mean = first * mean + (1 - first) * gradient;
      square = second * square + (1 - second) * gradient * gradient;
      weight -= rate * mean / (lamina::sqrt(square * scale) + T(1e-8));
    };
  }
};
LAMINA_OPTIMIZER(OwnAdam, "Adam as the paper states it, written from the tutorial");
