#include <lamina/optimizer.h>

struct RMSprop {
  LAMINA_OPTION(lr, 1e-2, "The learning rate", .min = 0);
  LAMINA_OPTION(alpha, 0.99, "Decay of the mean square", .min = 0, .below = 1);
  LAMINA_OPTION(eps, 1e-8, "Added to the denominator", .above = 0);
  LAMINA_OPTION(momentum, 0.0, "The share of the last step that carries over", .min = 0, .below = 1);
  LAMINA_OPTION(weight_decay, 0.0, "Weight decay, which is added to the gradient", .min = 0);
  LAMINA_STATE(velocity, mean_square);

  template <class T> auto update(double /*step*/) const {
    const T rate = lr, gain = 1 - alpha, least = lamina::above_zero<T>(eps), carry = momentum, decay = weight_decay;
    return [=](T& weight, T gradient, bool decays, T& velocity, T& mean_square) {
      gradient += (decays ? decay : 0) * weight;
      mean_square += (gradient * gradient - mean_square) * gain;
      velocity = carry * velocity + gradient / (lamina::sqrt(mean_square) + least);
      weight -= rate * velocity;
    };
  }
};
LAMINA_OPTIMIZER(RMSprop, "Divides the gradient by the root of a running mean of its square");
