#include <lamina/pointwise.h>

struct GELU {
  LAMINA_CHOICE(approximate, Approximate, "The exact form, or the one built on tanh", none, tanh);

  template <class T> T operator()(T x) const {
    if (approximate == Approximate::none) return 0.5 * x * (1 + lamina::erf(0.7071067811865476 * x));
    return 0.5 * x * (1 + lamina::tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
  }
};
LAMINA_POINTWISE(GELU, "x times the standard normal distribution function of x");
