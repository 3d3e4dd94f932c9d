// Layers that use what version 2 of the ABI added: embeddings, parts, statistics, members and a second input.

#include <lamina/embedding.h>
#include <lamina/pointwise.h>

struct Hashed {
  LAMINA_OPTION(width, 2, "Outputs for each column", .min = 1);
  LAMINA_INITIALIZER(init, "Starting vectors");
  LAMINA_TRAITS(lamina::category_indices);
  LAMINA_EMBEDS(lamina::each_category(width, init, 3));
  LAMINA_OPERANDS(lamina::table_rows());

  template <class T> T operator()(T category, T rows) const {
    const T index = lamina::clamp(lamina::floor(category), 0, 1000);
    return index - rows * lamina::floor((index + 0.5) / rows);
  }
};
LAMINA_EMBEDDING(Hashed, "Categories that share the rows of a short table");

struct Terraces {
  LAMINA_OPTION(bins, 3, "Bins for each column", .min = 1);
  LAMINA_EMBEDS(lamina::each_number(2, bins));
  LAMINA_OPERANDS(lamina::bin_start("edges"), lamina::bin_end("edges"), lamina::parameter("steepness", 1, 0.1));

  template <class T> lamina::Array<T, 2> operator()(T x, T start, T end, T steepness) const {
    return {lamina::sigmoid(steepness * (x - start)), lamina::tanh(x - end)};
  }
  template <class T> T activate(T z) const { return lamina::softplus(z); }
};
LAMINA_EMBEDDING(Terraces, "Soft steps at the edges of each bin");

struct Ripples {
  LAMINA_EMBEDS(lamina::projections(3, "directions", 0.3));

  template <class T> lamina::Array<T, 2> operator()(T x) const { return {lamina::sin(x), lamina::tanh(x)}; }
};
LAMINA_EMBEDDING(Ripples, "Two codes of each random projection");

struct Gate {
  LAMINA_OPERANDS(lamina::next_part(), lamina::parameter("gain", 1));

  template <class T> T operator()(T x, T gate, T gain) const { return x * lamina::sigmoid(gain * gate); }
};
LAMINA_POINTWISE(Gate, "The first half of a row, gated by the second");

struct Centred {
  LAMINA_OPERANDS(lamina::batch_mean("mean", 0.2), lamina::batch_variance("variance", 0.2));

  template <class T> T operator()(T x, T mean, T variance) const {
    return (x - mean) * lamina::pow(variance + 1, -0.5);
  }
};
LAMINA_POINTWISE(Centred, "A gentle batch normalisation");

struct Blend {
  LAMINA_OPERANDS(lamina::second_input());

  template <class T> T operator()(T x, T other) const { return 0.75 * x + 0.25 * other; }
};
LAMINA_POINTWISE(Blend, "A weighted mean of two layers");

struct Siblings {
  LAMINA_MEMBERS(count, 2, "The members");
  LAMINA_OPERANDS(lamina::member_parameter("scale", 1, 0.3));

  template <class T> T operator()(T x, T scale) const { return x * scale; }
};
LAMINA_POINTWISE(Siblings, "Members with scales of their own");
