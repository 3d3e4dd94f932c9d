#include <lamina/optimizer.h>

struct Lion {
  LAMINA_OPTION(lr, 1e-4, "The learning rate", .min = 0);
  LAMINA_PAIR(betas, (0.9, 0.99), "The mean's share in a step's direction, and its decay", .min = 0, .below = 1);
  LAMINA_OPTION(weight_decay, 0.0, "Weight decay, which is applied to the weights", .min = 0);
  LAMINA_STATE(mean);

  template <class T> auto update(double /*step*/) const {
    const T rate = lr, decay = lr * weight_decay, first_gain = 1 - betas[0], second_gain = 1 - betas[1];
    return [=](T& weight, T gradient, bool decays, T& mean) {
      const T direction = mean + (gradient - mean) * first_gain;
      weight -= (decays ? decay : 0) * weight;
      // A direction of 0 or NaN is used as it is, so a weight without a gradient does not move, and divergence is
      // noticed.
      weight -= rate * (direction > 0 ? 1 : direction < 0 ? -1 : direction);
      mean += (gradient - mean) * second_gain;
    };
  }
};
LAMINA_OPTIMIZER(Lion, "Steps by the sign of a running mean of the gradient");
