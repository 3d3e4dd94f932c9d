#include <lamina/pointwise.h>

struct Softplus {
  LAMINA_OPTION(beta, 1.0, "Sharpness of the bend", .above = 0);
  LAMINA_OPTION(threshold, 20.0, "Where beta x is above this, the output is x");

  template <class T> T operator()(T x) const {
    return lamina::select(beta * x > threshold, x, lamina::softplus(beta * x) / beta);
  }
};
LAMINA_POINTWISE(Softplus, "log(1 + exp(beta x)) / beta");
