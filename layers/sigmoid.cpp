#include <lamina/pointwise.h>

struct Sigmoid {
  LAMINA_OPTION(gain, 1.0, "Steepness");
  LAMINA_TRAITS(lamina::gives_probabilities);

  template <class T> T operator()(T x) const { return lamina::sigmoid(gain * x); }
};
LAMINA_POINTWISE(Sigmoid, "1 / (1 + exp(-gain x))");
