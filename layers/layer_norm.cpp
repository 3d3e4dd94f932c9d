#include <lamina/row.h>

struct LayerNorm {
  LAMINA_OPTION(eps, 1e-5, "Added to the variance", .above = 0);
  LAMINA_OPTION(elementwise_affine, true, "Whether to train a scale and a bias for each column");
  LAMINA_OPTION(bias, true, "False trains only the scale");
  LAMINA_OPERANDS(elementwise_affine ? lamina::parameter("weight", 1) : lamina::constant(1),
                  (elementwise_affine && bias) ? lamina::parameter("bias", 0) : lamina::constant(0));

  template <class T> T operator()(T x, T scale, T shift) const {
    const T centred = x - lamina::row_mean(x);
    return centred * inverse_deviation(centred) * scale + shift;
  }

  template <class T> lamina::Array<T, 3> backward(T dy, T x, T scale, T /*shift*/) const {
    const T centred = x - lamina::row_mean(x);
    const T inverse = inverse_deviation(centred);
    const T normal = centred * inverse;
    const T scaled = dy * scale;
    return {inverse * (scaled - lamina::row_mean(scaled) - normal * lamina::row_mean(scaled * normal)), dy * normal,
            dy};
  }

  template <class T> T inverse_deviation(T centred) const {
    return 1 / lamina::sqrt(lamina::row_mean(centred * centred) + eps);
  }
};
LAMINA_ROW(LayerNorm, "Gives each row mean 0 and variance 1, then scales and shifts each column");
