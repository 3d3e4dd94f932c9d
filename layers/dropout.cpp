#include <lamina/pointwise.h>

struct Dropout {
  LAMINA_OPTION(p, 0.5, "Probability of zeroing a value", .min = 0, .below = 1);
  LAMINA_CHOICE(rescale, Rescale, "Divide by 1 - p in training, or multiply by it at inference", train, inference);
  LAMINA_TRAITS(lamina::uniform_noise);

  template <class T> T training(T x, T u) const {
    return x * lamina::select(u < p, 0, rescale == Rescale::train ? 1 / (1 - p) : 1);
  }

  template <class T> T operator()(T x) const { return x * (rescale == Rescale::train ? 1 : 1 - p); }
};
LAMINA_POINTWISE(Dropout, "Zeroes each value with probability p in training");
