#include <lamina/loss.h>

struct MAE {
  LAMINA_KINKS(0);

  template <class T> T operator()(T output, T target) const { return lamina::abs(output - target); }
};
LAMINA_LOSS(MAE, "Mean absolute error");
