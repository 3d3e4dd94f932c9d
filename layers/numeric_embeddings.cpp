// Embeddings of numeric columns, after Gorishniy, Rubachev and Babenko (2022). Each number is encoded as a vector,
// which a small linear layer of that column's own turns into its embedding.

#include <lamina/embedding.h>

struct PeriodicEmbedding {
  LAMINA_OPTION(embedding_dim, 16, "Outputs for each numeric column", .min = 1, .max = 4096);
  LAMINA_OPTION(activation, true, "Whether a ReLU follows each column's linear layer");
  LAMINA_OPTION(frequencies, 16, "Trained frequencies for each column", .min = 1, .max = 4096);
  LAMINA_OPTION(sigma, 1.0, "The deviation of the starting frequencies, in cycles for each unit. Worth tuning",
                .above = 0);
  LAMINA_EMBEDS(lamina::each_number(embedding_dim, frequencies));
  LAMINA_OPERANDS(lamina::parameter("frequencies", 0, sigma));

  template <class T> lamina::Array<T, 2> operator()(T x, T frequency) const {
    const T angle = 6.283185307179586 * frequency * x;
    return {lamina::cos(angle), lamina::sin(angle)};
  }

  template <class T> T activate(T z) const { return activation ? lamina::max(z, 0) : z; }
};
LAMINA_EMBEDDING(PeriodicEmbedding,
                 "Embeds each numeric column by waves of trained frequencies, followed by the other columns");

struct PiecewiseLinearEmbedding {
  LAMINA_OPTION(embedding_dim, 16, "Outputs for each numeric column", .min = 1, .max = 4096);
  LAMINA_OPTION(activation, true, "Whether a ReLU follows each column's linear layer");
  LAMINA_OPTION(bins, 48, "Bins for each column, with edges at the quantiles of the training rows", .min = 1,
                .max = 4096);
  LAMINA_EMBEDS(lamina::each_number(embedding_dim, bins));
  LAMINA_OPERANDS(lamina::bin_start("edges"), lamina::bin_end("edges"));

  /// How far x has come through the bin, from 0 to 1. A bin between equal edges stays 0.
  template <class T> T operator()(T x, T start, T end) const {
    const T share = (x - start) / (end - start);
    return lamina::select(end > start, lamina::select(share < 0, 0, lamina::min(share, 1)), 0);
  }

  template <class T> T activate(T z) const { return activation ? lamina::max(z, 0) : z; }
};
LAMINA_EMBEDDING(PiecewiseLinearEmbedding,
                 "Embeds each numeric column by its progress through quantile bins, followed by the other columns");
