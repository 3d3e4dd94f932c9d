#include <lamina/pointwise.h>

struct LeakyReLU {
  LAMINA_OPTION(negative_slope, 0.01, "The slope below 0");
  LAMINA_KINKS(0);

  template <class T> T operator()(T x) const { return lamina::select(x > 0, x, negative_slope * x); }
};
LAMINA_POINTWISE(LeakyReLU, "x above 0, and a small multiple of x below");
