#include <lamina/loss.h>

struct Tweedie {
  LAMINA_OPTION(power, 1.5,
                "The variance grows as the mean to this power. Near 1 it is Poisson's, and near 2 a gamma's",
                .above = 1, .below = 2);
  LAMINA_TRAITS(lamina::raw_targets | lamina::non_negative_targets);
  LAMINA_DOMAIN(.min = -80, .max = 80);

  template <class T> T operator()(T log_mean, T target) const {
    return lamina::exp((2 - power) * log_mean) / (2 - power) -
           target * lamina::exp((1 - power) * log_mean) / (1 - power);
  }
  template <class T> T predict(T log_mean) const { return lamina::exp(log_mean); }
};
LAMINA_LOSS(
    Tweedie,
    "Negative log-likelihood of amounts that are often 0, without its constant. The model gives the log of the mean");
