#include <lamina/loss.h>

struct MSE {
  template <class T> T operator()(T output, T target) const { return (output - target) * (output - target); }
};
LAMINA_LOSS(MSE, "Mean squared error, against values or one-hot labels");
