#include <lamina/pointwise.h>

struct GaussianNoise {
  LAMINA_OPTION(std, 0.1, "The standard deviation of the noise", .min = 0);
  LAMINA_TRAITS(lamina::normal_noise);

  template <class T> T training(T x, T noise) const { return x + std * noise; }
  template <class T> T operator()(T x) const { return x; }
};
LAMINA_POINTWISE(GaussianNoise, "Adds normal noise in training");
