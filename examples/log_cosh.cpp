#include <lamina/loss.h>

struct LogCosh {
  template <class T> T operator()(T output, T target) const {
    // log(cosh(error)), in a form that does not overflow.
    const T error = output - target;
    return error + lamina::softplus(-2 * error) - lamina::log(2.0);
  }
};
LAMINA_LOSS(LogCosh, "log(cosh(error)): squared for small errors and linear for large ones");
