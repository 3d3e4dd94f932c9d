#include <lamina/pointwise.h>

struct Tanh {
  template <class T> T operator()(T x) const { return lamina::tanh(x); }
};
LAMINA_POINTWISE(Tanh, "The hyperbolic tangent");
