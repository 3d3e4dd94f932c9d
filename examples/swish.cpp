#include <lamina/pointwise.h>

struct Swish {
  LAMINA_OPTION(beta, 1.0, "Steepness of the gate", .min = 0);

  template <class T> T operator()(T x) const { return x * lamina::sigmoid(beta * x); }
};
LAMINA_POINTWISE(Swish, "x times sigmoid(beta x)");
