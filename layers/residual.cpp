#include <lamina/pointwise.h>

struct Residual {
  LAMINA_LAYERS(layers, "The layers to skip around. The last one with a width may leave it out");
  LAMINA_OPERANDS(lamina::block_input());

  template <class T> T operator()(T x, T input) const { return x + input; }
};
LAMINA_POINTWISE(Residual, "Runs its layers and adds their input to their output");
