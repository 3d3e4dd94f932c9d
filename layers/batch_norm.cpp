#include <lamina/pointwise.h>

struct BatchNorm {
  LAMINA_OPTION(eps, 1e-5, "Added to the variance", .above = 0);
  LAMINA_OPTION(momentum, 0.1, "The share of each batch in the running statistics", .min = 0, .max = 1);
  LAMINA_OPTION(affine, true, "Whether to train a scale and a bias for each column");
  LAMINA_OPERANDS(lamina::batch_mean("running_mean", momentum), lamina::batch_variance("running_var", momentum),
                  affine ? lamina::parameter("weight", 1) : lamina::constant(1),
                  affine ? lamina::parameter("bias", 0) : lamina::constant(0));

  template <class T> T operator()(T x, T mean, T variance, T scale, T shift) const {
    return (x - mean) * (1 / lamina::sqrt(variance + eps)) * scale + shift;
  }
};
LAMINA_POINTWISE(BatchNorm,
                 "Gives each column mean 0 and variance 1 over the batch, or by running statistics at inference");
