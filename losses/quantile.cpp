#include <lamina/loss.h>

struct Quantile {
  LAMINA_LIST(quantiles, (0.1, 0.5, 0.9), "The model has an output for each of these and each target", .above = 0,
              .below = 1);
  LAMINA_OPERANDS(lamina::per_output(quantiles, "q"));
  LAMINA_KINKS(0);

  template <class T> T operator()(T output, T target, T quantile) const {
    return (quantile - (target < output)) * (target - output);
  }
};
LAMINA_LOSS(Quantile, "The pinball loss, which is least at the target's quantiles");
