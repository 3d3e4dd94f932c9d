#include <lamina/loss.h>

struct Huber {
  LAMINA_OPTION(delta, 1.0, "The error at which it turns from squared to linear, on the normalised target's scale",
                .above = 0);

  template <class T> T operator()(T output, T target) const {
    const T error = lamina::abs(output - target);
    return lamina::select(error < delta, 0.5 * error * error, delta * (error - delta / 2));
  }
};
LAMINA_LOSS(Huber, "Half the squared error for small errors, and linear for large ones");
