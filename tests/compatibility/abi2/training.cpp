// A loss with several outputs, and optimizers, which version 2 of the ABI added.

#include <lamina/loss.h>
#include <lamina/optimizer.h>

struct Logistic {
  LAMINA_OPERANDS(lamina::next_output("scale", lamina::Units::spread));
  LAMINA_DOMAIN(.min = -20, .max = 20);

  template <class T> T operator()(T centre, T target, T log_scale) const {
    const T z = (target - centre) * lamina::exp(-log_scale);
    return log_scale + z + 2 * lamina::softplus(-z);
  }
  template <class T> T predict(int which, T centre, T log_scale) const {
    return which == 0 ? centre : lamina::exp(log_scale);
  }
};
LAMINA_LOSS(Logistic, "Negative log-likelihood of a logistic distribution");

struct Damped {
  LAMINA_OPTION(lr, 0.02, "The learning rate", .min = 0);
  LAMINA_OPTION(weight_decay, 0.01, "Weight decay", .min = 0);
  LAMINA_PAIR(betas, (0.5, 0.9), "Decay of the gradient's mean and of its size", .min = 0, .below = 1);
  LAMINA_REQUIRE(weight_decay < 1, "weight_decay must be below 1.");
  LAMINA_STATE(mean, size);

  template <class T> auto update(double step) const {
    const T rate = lr * step / (step + 1), decay = lr * weight_decay, first = betas[0], second = betas[1];
    const T least = lamina::above_zero<T>(0.01);
    return [=](T& weight, T gradient, bool decays, T& mean, T& size) {
      mean = first * mean + (1 - first) * gradient;
      size = second * size + (1 - second) * lamina::abs(gradient);
      weight -= (decays ? decay : 0) * weight + rate * mean / (size + least);
    };
  }
};
LAMINA_OPTIMIZER(Damped, "Divides the gradient's mean by its mean size");

struct Upright {
  LAMINA_OPTION(lr, 0.02, "The learning rate", .min = 0);
  LAMINA_STATE(sum);

  template <class T> auto direction(double /*step*/) const {
    return [](T gradient, T& sum) { return sum = T(0.5) * sum + gradient; };
  }
  lamina::NewtonSchulz orthogonalization(double /*rows*/, double /*columns*/) const {
    return {.steps = 3, .coefficients = {1.5, -0.5, 0}, .eps = 1e-7, .scale = 1};
  }
  template <class T> auto matrix_update(double /*step*/) const {
    const T rate = lr;
    return [=](T& weight, T direction) { weight -= rate * direction; };
  }
  template <class T> auto update(double /*step*/) const {
    const T rate = lr;
    return [=](T& weight, T gradient, bool /*decays*/, T& /*sum*/) { weight -= rate * gradient; };
  }
};
LAMINA_OPTIMIZER(Upright, "Orthogonalizes the steps of hidden matrices");
