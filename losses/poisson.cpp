#include <lamina/loss.h>

struct Poisson {
  LAMINA_TRAITS(lamina::raw_targets | lamina::non_negative_targets);
  LAMINA_DOMAIN(.max = 80);

  template <class T> T operator()(T log_rate, T count) const { return predict(log_rate) - count * log_rate; }
  template <class T> T predict(T log_rate) const { return lamina::exp(log_rate); }
};
LAMINA_LOSS(Poisson, "Negative log-likelihood of counts, without its constant. The model gives the log of the rate");
