#include <lamina/optimizer.h>

/// The step that Adam and AdamW share. `rate` and `scale` correct the bias of moments that start at 0.
template <class T> auto adam_step(double lr, lamina::Pair betas, double eps, double step) {
  const T rate = lr / (1 - lamina::pow(betas[0], step)), scale = 1 / lamina::sqrt(1 - lamina::pow(betas[1], step));
  const T first_gain = 1 - betas[0], second_gain = 1 - betas[1], least = lamina::above_zero<T>(eps);
  return [=](T& weight, T gradient, T& first, T& second) {
    first += (gradient - first) * first_gain;
    second += (gradient * gradient - second) * second_gain;
    weight -= rate * first / (lamina::sqrt(second) * scale + least);
  };
}

struct Adam {
  LAMINA_OPTION(lr, 1e-3, "The learning rate", .min = 0);
  LAMINA_PAIR(betas, (0.9, 0.999), "Decay of the gradient's mean and of its square", .min = 0, .below = 1);
  LAMINA_OPTION(eps, 1e-8, "Added to the denominator", .above = 0);
  LAMINA_OPTION(weight_decay, 0.0, "Weight decay", .min = 0);
  LAMINA_STATE(first_moment, second_moment);

  template <class T> auto update(double step) const {
    const auto adam = adam_step<T>(lr, betas, eps, step);
    const T decay = weight_decay;
    return [=](T& weight, T gradient, bool decays, T& first, T& second) {
      adam(weight, gradient + (decays ? decay : 0) * weight, first, second);
    };
  }
};
LAMINA_OPTIMIZER(Adam, "Adam, with weight decay added to the gradient");

struct AdamW {
  LAMINA_OPTION(lr, 1e-3, "The learning rate", .min = 0);
  LAMINA_PAIR(betas, (0.9, 0.999), "Decay of the gradient's mean and of its square", .min = 0, .below = 1);
  LAMINA_OPTION(eps, 1e-8, "Added to the denominator", .above = 0);
  LAMINA_OPTION(weight_decay, 0.01, "Weight decay", .min = 0);
  LAMINA_STATE(first_moment, second_moment);

  template <class T> auto update(double step) const {
    const auto adam = adam_step<T>(lr, betas, eps, step);
    const T decay = lr * weight_decay;
    return [=](T& weight, T gradient, bool decays, T& first, T& second) {
      weight -= (decays ? decay : 0) * weight;
      adam(weight, gradient, first, second);
    };
  }
};
LAMINA_OPTIMIZER(AdamW, "Adam, with weight decay applied to the weights");
