#include <lamina/pointwise.h>

/// After Shazeer (2020).
struct SwiGLU {
  LAMINA_OPERANDS(lamina::next_part());

  template <class T> T operator()(T value, T gate) const { return value * (gate * lamina::sigmoid(gate)); }
};
LAMINA_POINTWISE(SwiGLU, "Halves the width: the first half of each row times the SiLU of the second");
