// Layers that combine the kinds and operands of ABI 2 as no built-in does.

#include <lamina/embedding.h>
#include <lamina/pointwise.h>

/// Three parts, and a parameter for each column of the output.
struct Highway {
  LAMINA_OPERANDS(lamina::next_part(), lamina::next_part(), lamina::parameter("shift", -1));

  template <class T> T operator()(T carried, T changed, T gate, T shift) const {
    return carried + lamina::sigmoid(gate + shift) * (lamina::tanh(changed) - carried);
  }
};
LAMINA_POINTWISE(Highway, "");

/// One statistic alone, and noise.
struct NoisyScale {
  LAMINA_TRAITS(lamina::normal_noise);
  LAMINA_OPERANDS(lamina::batch_variance("spread", 0.2), lamina::shared_parameter("gain", 1));

  template <class T> T operator()(T x, T variance, T gain) const { return gain * x / lamina::sqrt(variance + 0.1); }
  template <class T> T training(T x, T noise, T variance, T gain) const {
    return (*this)(x + 0.1 * noise, variance, gain);
  }
};
LAMINA_POINTWISE(NoisyScale, "");

/// It makes the members, and sets them apart.
struct Fan {
  LAMINA_MEMBERS(count, 4, "");
  LAMINA_OPERANDS(lamina::member_parameter("shift", 0, 0.5), lamina::parameter("scale", 1));

  template <class T> T operator()(T x, T shift, T scale) const { return scale * lamina::tanh(x + shift); }
};
LAMINA_POINTWISE(Fan, "");

/// Three codes, of which one is constant, from both bins and parameters.
struct SoftBins {
  LAMINA_EMBEDS(lamina::each_number(3, 5));
  LAMINA_OPERANDS(lamina::bin_end("edges"), lamina::parameter("slope", 2, 0.1), lamina::constant(0.5));

  template <class T> lamina::Array<T, 3> operator()(T x, T end, T slope, T half) const {
    return {lamina::sigmoid(slope * (x - end)), half * lamina::tanh(x), T(1)};
  }
  template <class T> T activate(T z) const { return lamina::tanh(z); }
};
LAMINA_EMBEDDING(SoftBins, "");

/// Categories share the rows of a small table.
struct Hashed {
  LAMINA_TRAITS(lamina::category_indices);
  LAMINA_EMBEDS(lamina::each_category(3, -1, 3));
  LAMINA_OPERANDS(lamina::table_rows());

  template <class T> T operator()(T category, T rows) const {
    return category - rows * lamina::floor((category + 0.5) / rows);
  }
};
LAMINA_EMBEDDING(Hashed, "");

struct RandomTanh {
  LAMINA_EMBEDS(lamina::projections(7, "directions", 0.5));

  template <class T> T operator()(T x) const { return lamina::tanh(x); }
};
LAMINA_EMBEDDING(RandomTanh, "");
