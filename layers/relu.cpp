#include <lamina/pointwise.h>

struct ReLU {
  LAMINA_KINKS(0);

  template <class T> T operator()(T x) const { return lamina::max(x, 0); }
};
LAMINA_POINTWISE(ReLU, "max(x, 0)");
