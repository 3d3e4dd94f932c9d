#include <lamina/pointwise.h>

/// After Goodfellow et al. (2013).
struct Maxout {
  LAMINA_OPTION(pieces, 2, "The equal parts that each row is cut into", .min = 2, .max = 6);
#if LAMINA_HOST
  /// A formula has a fixed number of operands, so constants stand in for the pieces that are not wanted.
  LaminaOperand piece(int number) const { return number <= pieces ? lamina::next_part() : lamina::constant(0); }
#endif
  LAMINA_OPERANDS(lamina::next_part(), piece(3), piece(4), piece(5), piece(6));

  template <class T, class... Others> T operator()(T x, Others... others) const {
    int seen = 1;
    ((x = ++seen <= pieces ? larger(x, others) : x), ...);
    return x;
  }

  /// A tie gives the first, and a NaN in either passes through.
  // NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself.
  template <class T> static T larger(T a, T b) { return lamina::select(a == a, lamina::max(b, a), a); }
};
LAMINA_POINTWISE(Maxout, "Cuts each row into equal parts, and gives the largest of them in each column");
