#include <lamina/pointwise.h>

struct MySwiGLU {
  LAMINA_OPERANDS(lamina::next_part());

  template <class T> T operator()(T value, T gate) const { return value * gate * lamina::sigmoid(gate); }
};
LAMINA_POINTWISE(MySwiGLU, "The first half of each row, gated by the SiLU of the second");
