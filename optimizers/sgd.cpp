#include <lamina/optimizer.h>

struct SGD {
  LAMINA_OPTION(lr, 1e-3, "The learning rate", .min = 0);
  LAMINA_OPTION(momentum, 0.0, "The share of the last step that carries over", .min = 0, .below = 1);
  LAMINA_OPTION(weight_decay, 0.0, "Weight decay, which is added to the gradient", .min = 0);
  LAMINA_OPTION(nesterov, false, "Use Nesterov's momentum");
  LAMINA_CHOICE(form, Form,
                "velocity scales the whole sum by the present rate; delta keeps each past gradient's own rate",
                velocity, delta);
  LAMINA_REQUIRE(!nesterov || form == Form::velocity, "'nesterov' does not go with 'form: delta'.");
  LAMINA_REQUIRE(!nesterov || momentum > 0, "'nesterov' needs a momentum above 0.");
  LAMINA_STATE(first_moment);

  template <class T> auto update(double /*step*/) const {
    const T rate = lr, carry = momentum, decay = weight_decay;
    const bool looks_ahead = nesterov, is_delta = form == Form::delta;
    const T sum_rate = is_delta ? -1 : rate;
    return [=](T& weight, T gradient, bool decays, T& sum) {
      gradient += (decays ? decay : 0) * weight;
      sum = carry * sum + (is_delta ? -rate * gradient : gradient);
      weight -= sum_rate * (looks_ahead ? gradient + carry * sum : sum);
    };
  }
};
LAMINA_OPTIMIZER(SGD, "Stochastic gradient descent, with optional momentum");
