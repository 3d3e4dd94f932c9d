#include <lamina/pointwise.h>

struct Binary {
  LAMINA_CHOICE(inference, Inference, "At inference, x > 0.5 or x clamped to [0, 1]", threshold, mean);
  LAMINA_TRAITS(lamina::uniform_noise);
  LAMINA_KINKS(0, 0.5, 1);

  template <class T> T training(T x, T u) const { return lamina::straight_through(step(x, u), x); }

  template <class T> T operator()(T x) const {
    return inference == Inference::mean ? lamina::clamp(x, 0, 1) : step(x, T(0.5));
  }

  /// A NaN is on neither side and passes through, so that a diverged run is noticed.
  template <class T> static T step(T x, T edge) { return lamina::select(x > edge, 1, lamina::select(x <= edge, 0, x)); }
};
LAMINA_POINTWISE(Binary, "In training, 1 with probability x and otherwise 0; the gradient passes straight through");
