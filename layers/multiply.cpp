#include <lamina/pointwise.h>

struct Multiply {
  LAMINA_OPERANDS(lamina::second_input());

  template <class T> T operator()(T x, T other) const { return x * other; }
};
LAMINA_POINTWISE(Multiply, "The product, column by column, of the outputs of the layers in `from`");
