#include <lamina/row.h>

struct RMSNorm {
  LAMINA_OPTION(eps, 1e-6, "Added to the mean square", .above = 0);
  LAMINA_OPERANDS(lamina::parameter("weight", 1));

  template <class T> T operator()(T x, T weight) const { return x * inverse_root(x) * weight; }

  /// The gradients of x and of the weight, for one row.
  template <class T> lamina::Array<T, 2> backward(T dy, T x, T weight) const {
    const T inverse = inverse_root(x);
    const T normal = x * inverse;
    return {inverse * (dy * weight - normal * lamina::row_mean(dy * weight * normal)), dy * normal};
  }

  template <class T> T inverse_root(T x) const { return 1 / lamina::sqrt(lamina::row_mean(x * x) + eps); }
};
LAMINA_ROW(RMSNorm, "Divides each row by its root mean square, then scales each column");
