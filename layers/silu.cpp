#include <lamina/pointwise.h>

struct SiLU {
  template <class T> T operator()(T x) const { return x * lamina::sigmoid(x); }
};
LAMINA_POINTWISE(SiLU, "x times sigmoid(x)");
