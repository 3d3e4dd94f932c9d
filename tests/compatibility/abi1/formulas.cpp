// Formulas as an author could write them for version 1, with every declaration, operand and operation that it has.

#include <lamina/loss.h>
#include <lamina/pointwise.h>
#include <lamina/row.h>

#if LAMINA_ABI_VERSION != 1
#error "This text must see the version that it was built with, on the GPU too."
#endif

// The GPU's skeletons use these two names for other things.
#define Context 0.25
#define row(x) lamina::row_mean(x)

// An author's own functions, under names that a later SDK could want. None of these calls may become ambiguous.
template <class T> T square(T x) { return x * x; }
template <class T> T pow(T x, double exponent) { return lamina::exp(exponent * lamina::log(x)); }
template <class T> T rsqrt(T x) { return 1 / lamina::sqrt(x); }
template <class T> T relu(T x) { return lamina::max(x, 0); }
template <class T> T sign(T x) { return (x > 0) - (x < 0); }
template <class T> T softmax(T x) {
  const T e = lamina::exp(x - lamina::row_max(x));
  return e / lamina::row_sum(e);
}

struct Medley {
  LAMINA_OPTION(width, 2.0, "A number", .above = 0, .max = 8);
  LAMINA_OPTION(waves, 2, "A whole number", .min = 1, .below = 5);
  LAMINA_OPTION(bends, true, "A switch");
  LAMINA_CHOICE(shape, Shape, "A choice", soft, hard);
  LAMINA_LIST(offsets, (0.5), "A list");
  LAMINA_OPERANDS(lamina::parameter("gain", 0.5), lamina::shared_parameter("leak", 0.1), lamina::constant(0.3),
                  lamina::per_column(offsets, 0));
  LAMINA_KINKS(-1, 0, 1);
  LAMINA_VERSION(3);

  double inverse_width = 1 / width;

  template <class T> T operator()(T x, T gain, T leak, T fixed, T offset) const {
    const T t = lamina::tanh(x * inverse_width);
    T y = shape == Shape::soft ? lamina::softplus(x) : relu(x);
    y += lamina::sin(waves * t) * lamina::cos(t) + lamina::erf(t) + lamina::expm1(t) + lamina::log1p(square(t));
    y -= pow(2 + t, 1.5) * lamina::sigmoid(-x) + Context * sign(x) * lamina::abs(t) + lamina::floor(fixed);
    y *= gain;
    y /= 1 + (fixed >= 0) + (fixed <= 0) + (fixed == 0);
    if (bends) y += lamina::select(x > 0, lamina::min(x, 1), leak * lamina::clamp(x, -1, 1));
    return y + offset + lamina::with_slope(x, 2 * x, T(2));
  }
};
LAMINA_POINTWISE(Medley, "Every pointwise operation");

struct Coin {
  LAMINA_TRAITS(lamina::uniform_noise);

  template <class T> T training(T x, T noise) const { return lamina::straight_through(x * (noise > 0.1), x); }
  template <class T> T operator()(T x) const { return x; }
};
LAMINA_POINTWISE(Coin, "Uniform noise");

struct Jitter {
  LAMINA_TRAITS(lamina::normal_noise);
  LAMINA_LAYERS(layers, "Child layers");
  LAMINA_OPERANDS(lamina::block_input(), lamina::model_input(0));

  template <class T> T training(T x, T noise, T block, T input) const { return (*this)(x, block, input) + noise / 10; }
  template <class T> T operator()(T x, T block, T input) const { return x + block + input; }
};
LAMINA_POINTWISE(Jitter, "Normal noise, child layers and skips");

struct Level {
  LAMINA_OPERANDS(lamina::parameter("weight", 1));
  LAMINA_DOMAIN(.min = -1000, .max = 1000);

  template <class T> T operator()(T x, T weight) const { return x * scale(x) * weight; }
  template <class T> lamina::Array<T, 2> backward(T dy, T x, T weight) const {
    const T normal = x * scale(x);
    return {scale(x) * (dy * weight - normal * row(dy * weight * normal)), dy * normal};
  }
  template <class T> static T scale(T x) { return rsqrt(row(x * x) + 1); }
};
LAMINA_ROW(Level, "A row layer with a parameter");

struct Shares {
  LAMINA_TRAITS(lamina::softmax | lamina::gives_probabilities);

  template <class T> T operator()(T x) const { return softmax(x); }
  template <class T> T backward(T dy, T x) const { return softmax(x) * (dy - lamina::row_sum(dy * softmax(x))); }
};
LAMINA_ROW(Shares, "A row layer that a loss absorbs");

struct Surprise {
  LAMINA_CLASS_WEIGHTS(weights, "Class weights");
  LAMINA_OPERANDS(lamina::per_column(weights, 1));
  LAMINA_TRAITS(lamina::softmax | lamina::takes_logits | lamina::class_targets | lamina::gives_probabilities |
                lamina::sums_over_row);

  template <class T> T operator()(T logits, T target, T weight) const {
    const T shifted = logits - lamina::row_max(logits);
    return weight * target * (lamina::log(lamina::row_sum(lamina::exp(shifted))) - shifted);
  }
  template <class T> T gradient(T logits, T target, T weight) const {
    return softmax(logits) * lamina::row_sum(weight * target) - weight * target;
  }
  template <class T> T predict(T logits) const { return softmax(logits); }
};
LAMINA_LOSS(Surprise, "A loss over the row, with a link");

struct Expectile {
  LAMINA_LIST(levels, (0.2, 0.8), "An output for each", .above = 0, .below = 1);
  LAMINA_OPERANDS(lamina::per_output(levels, "e"));
  LAMINA_TRAITS(lamina::raw_targets);
  LAMINA_KINKS(0);

  template <class T> T operator()(T output, T target, T level) const {
    return lamina::select(target < output, 1 - level, level) * square(target - output);
  }
};
LAMINA_LOSS(Expectile, "A pointwise loss with several outputs for each target");
