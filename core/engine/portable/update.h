#pragma once

// The optimizers' arithmetic, compiled for the CPU and, by NVRTC, for the GPU.

#include <lamina/detail/scalar.h>

#include "plan/update_rule.h"

namespace lamina {

LAMINA_INLINE constexpr bool is_adam(UpdateRule rule) { return rule == UpdateRule::adam || rule == UpdateRule::adamw; }
LAMINA_INLINE constexpr bool has_second_moment(UpdateRule rule) { return is_adam(rule) || rule == UpdateRule::rmsprop; }

/// Whether weight decay shrinks the weight itself, and does not go through the gradient.
LAMINA_INLINE constexpr bool decouples_decay(UpdateRule rule) {
  return rule == UpdateRule::adamw || rule == UpdateRule::lion;
}

/// Everything that one trial's update needs in one step. They are worked out in double, before the step.
template <class S> struct alignas(16) UpdateScalars {
  /// Under Adam, divided by the first bias correction.
  S rate;
  S momentum;
  /// One minus each beta.
  S first_gain;
  S second_gain;
  /// One over the root of the second bias correction.
  S second_scale;
  S eps;
  /// Where it is decoupled, times the learning rate.
  S decay;
  S clip_norm;
};

template <UpdateRule Rule, class S>
LAMINA_INLINE void update_weight(const UpdateScalars<S>& step, bool decays, S gradient, S& weight, S& first,
                                 [[maybe_unused]] S& second) {
  const S decay = decays ? step.decay : S(0);
  if constexpr (decouples_decay(Rule)) {
    weight -= decay * weight;
  } else {
    gradient += decay * weight;
  }
  if constexpr (is_adam(Rule)) {
    first += (gradient - first) * step.first_gain;
    second += (gradient * gradient - second) * step.second_gain;
    weight -= step.rate * first / (scalar::sqrt(second) * step.second_scale + step.eps);
  } else if constexpr (Rule == UpdateRule::rmsprop) {
    second += (gradient * gradient - second) * step.second_gain;
    first = step.momentum * first + gradient / (scalar::sqrt(second) + step.eps);
    weight -= step.rate * first;
  } else if constexpr (Rule == UpdateRule::lion) {
    // A direction of 0 or NaN is its own sign, so padding stays 0 and divergence shows.
    const S direction = first + (gradient - first) * step.first_gain;
    weight -= step.rate * (direction > 0 ? S(1) : direction < 0 ? S(-1) : direction);
    first += (gradient - first) * step.second_gain;
  } else if constexpr (Rule == UpdateRule::sgd_delta) {
    first = step.momentum * first - step.rate * gradient;
    weight += first;
  } else {
    first = step.momentum * first + gradient;
    weight -= step.rate * (Rule == UpdateRule::sgd_nesterov ? gradient + step.momentum * first : first);
  }
}

#if LAMINA_HOST
/// A trial's settings that no schedule changes.
struct UpdateSettings {
  double weight_decay;
  double beta2;
  double eps;
  double clip_norm;
};

template <class S>
LAMINA_INLINE UpdateScalars<S> update_scalars(UpdateRule rule, const UpdateSettings& trial, double lr, double momentum,
                                              Index step) {
  const auto count = static_cast<double>(step + 1);
  // With no eps at all, padding, which has no gradient and no moments, would become 0 / 0.
  const double least_eps = sizeof(S) == sizeof(float) ? 0x1p-126 : 0x1p-1022;
  return {S(is_adam(rule) ? lr / (1 - ::pow(momentum, count)) : lr),
          S(momentum),
          S(1 - momentum),
          S(1 - trial.beta2),
          S(is_adam(rule) ? 1 / ::sqrt(1 - ::pow(trial.beta2, count)) : 1),
          S(::fmax(trial.eps, least_eps)),
          S(decouples_decay(rule) ? lr * trial.weight_decay : trial.weight_decay),
          S(trial.clip_norm)};
}
#endif

/// What clipping multiplies the gradient by, as in PyTorch's clip_grad_norm_.
template <class S> LAMINA_INLINE S clip_factor(S clip_norm, S squared_norm) {
  const S factor = clip_norm / (scalar::sqrt(squared_norm) + S(1e-6));
  return clip_norm == 0 || factor > 1 ? S(1) : factor;
}

}  // namespace lamina
