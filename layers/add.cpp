#include <lamina/pointwise.h>

struct Add {
  LAMINA_OPERANDS(lamina::second_input());

  template <class T> T operator()(T x, T other) const { return x + other; }
};
LAMINA_POINTWISE(Add, "The sum of the outputs of the layers in `from`");
