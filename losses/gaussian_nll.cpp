#include <lamina/loss.h>

struct GaussianNLL {
  LAMINA_OPTION(eps, 1e-6,
                "The least variance, on the scale of the normalised target. A log variance below it gets no gradient",
                .above = 0);
  LAMINA_OPERANDS(lamina::next_output("std", lamina::Units::spread));
  LAMINA_DOMAIN(.max = 40);

  template <class T> T operator()(T mean, T target, T log_variance) const {
    const T variance = lamina::max(lamina::exp(log_variance), eps);
    return 0.5 * (lamina::log(variance) + (target - mean) * (target - mean) / variance);
  }

  template <class T> T predict(int which, T mean, T log_variance) const {
    return which == 0 ? mean : lamina::sqrt(lamina::max(lamina::exp(log_variance), eps));
  }
};
LAMINA_LOSS(GaussianNLL,
            "Negative log-likelihood of a normal distribution, without its constant. The model gives each target's "
            "mean, and then each one's log variance");
