#include <lamina/row.h>

struct Softmax {
  LAMINA_TRAITS(lamina::softmax | lamina::gives_probabilities);

  template <class T> T operator()(T x) const {
    const T e = lamina::exp(x - lamina::row_max(x));
    return e * (1 / lamina::row_sum(e));
  }

  template <class T> T backward(T dy, T x) const {
    const T y = (*this)(x);
    return y * (dy - lamina::row_sum(dy * y));
  }
};
LAMINA_ROW(Softmax, "Turns each row into probabilities that sum to 1");
