#include <lamina/pointwise.h>

struct ELU {
  LAMINA_OPTION(alpha, 1.0, "How far below 0 the output levels off");
  LAMINA_KINKS(0);

  template <class T> T operator()(T x) const { return lamina::select(x > 0, x, alpha * lamina::expm1(x)); }
};
LAMINA_POINTWISE(ELU, "x above 0, and alpha (exp(x) - 1) below");
