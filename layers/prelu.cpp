#include <lamina/pointwise.h>

struct PReLU {
  LAMINA_OPTION(init, 0.25, "The starting slope");
  LAMINA_OPTION(per_column, false, "Train a slope for each column, not one for all");
  LAMINA_OPERANDS(per_column ? lamina::parameter("weight", init) : lamina::shared_parameter("weight", init));
  LAMINA_KINKS(0);

  template <class T> T operator()(T x, T slope) const { return lamina::select(x > 0, x, slope * x); }
};
LAMINA_POINTWISE(PReLU, "x above 0, and a trained multiple of x below");
