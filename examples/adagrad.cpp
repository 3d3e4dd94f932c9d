#include <lamina/optimizer.h>

struct Adagrad {
  LAMINA_OPTION(lr, 0.01, "The learning rate", .min = 0);
  LAMINA_OPTION(lr_decay, 0.0, "How fast the rate falls with the steps", .min = 0);
  LAMINA_OPTION(weight_decay, 0.0, "Weight decay", .min = 0);
  LAMINA_OPTION(eps, 1e-10, "Added to the denominator", .above = 0);
  LAMINA_STATE(squares);

  template <class T> auto update(double step) const {
    const T rate = lr / (1 + (step - 1) * lr_decay), decay = weight_decay, least = eps;
    return [=](T& weight, T gradient, bool decays, T& squares) {
      if (decays) gradient += decay * weight;
      squares += gradient * gradient;
      weight -= rate * gradient / (lamina::sqrt(squares) + least);
    };
  }
};
LAMINA_OPTIMIZER(Adagrad, "Divides the gradient by the root of the sum of its squares");
