#include <lamina/optimizer.h>

struct Muon {
  LAMINA_OPTION(lr, 1e-3, "The learning rate", .min = 0);
  LAMINA_OPTION(weight_decay, 0.1, "Weight decay, which is applied to the weights", .min = 0);
  LAMINA_OPTION(momentum, 0.95, "Decay of a hidden matrix's mean gradient", .min = 0, .below = 1);
  LAMINA_OPTION(nesterov, true, "Use Nesterov's momentum");
  LAMINA_OPTION(eps, 1e-7, "The least norm that a matrix is divided by", .above = 0);
  LAMINA_OPTION(ns_steps, 5, "The steps of the Newton-Schulz iteration", .min = 0, .max = 99);
  LAMINA_CHOICE(adjust_lr_fn, Adjustment, "How the rate follows a matrix's shape. match_rms_adamw suits AdamW's rates",
                original, match_rms_adamw);
  LAMINA_OPTION(adamw_lr_scale, 1.0, "AdamW's rate for all other tensors, over `lr`", .min = 0);
  LAMINA_PAIR(betas, (0.9, 0.999), "AdamW's decay of the gradient's mean and of its square", .min = 0, .below = 1);
  LAMINA_OPTION(adamw_eps, 1e-8, "Added to AdamW's denominator", .above = 0);
  LAMINA_STATE(first_moment, second_moment);

  template <class T> auto direction(double /*step*/) const {
    const T gain = 1 - momentum, carry = momentum;
    const bool looks_ahead = nesterov;
    return [=](T gradient, T& mean, T& /*unused*/) {
      mean += (gradient - mean) * gain;
      return looks_ahead ? gradient + (mean - gradient) * carry : mean;
    };
  }

  lamina::NewtonSchulz orthogonalization(double rows, double columns) const {
    const double longer = rows > columns ? rows : columns;
    const double scale =
        adjust_lr_fn == Adjustment::original ? lamina::sqrt(longer / columns) : 0.2 * lamina::sqrt(longer);
    return {.steps = ns_steps, .coefficients = {3.4445, -4.775, 2.0315}, .eps = eps, .scale = scale};
  }

  template <class T> auto matrix_update(double /*step*/) const {
    const T rate = lr, decay = lr * weight_decay;
    return [=](T& weight, T direction) { weight -= decay * weight + rate * direction; };
  }

  template <class T> auto update(double step) const {
    const double own_lr = lr * adamw_lr_scale;
    const T rate = own_lr / (1 - lamina::pow(betas[0], step)),
            scale = 1 / lamina::sqrt(1 - lamina::pow(betas[1], step));
    const T first_gain = 1 - betas[0], second_gain = 1 - betas[1];
    const T least = lamina::above_zero<T>(adamw_eps), decay = own_lr * weight_decay;
    return [=](T& weight, T gradient, bool decays, T& first, T& second) {
      first += (gradient - first) * first_gain;
      second += (gradient * gradient - second) * second_gain;
      weight -= (decays ? decay : 0) * weight + rate * first / (lamina::sqrt(second) * scale + least);
    };
  }
};
LAMINA_OPTIMIZER(Muon,
                 "Steps each hidden matrix along its orthogonalized momentum, and the other tensors as AdamW does");
