#include <lamina/embedding.h>

/// Ramps over quantile bins let a model place a sharp threshold, waves let it follow fine detail, and the number itself
/// keeps a smooth dependence easy to learn.
struct MixedEmbedding {
  LAMINA_OPTION(embedding_dim, 8, "Outputs for each numeric column", .min = 1, .max = 4096);
  LAMINA_OPTION(terms, 32, "Quantile bins for each column, and as many waves", .min = 1, .max = 4096);
  LAMINA_OPTION(ramps, 0.4, "The height of the ramps, which rise from minus this to plus this across a bin", .min = 0);
  LAMINA_OPTION(waves, 0.7, "The height of the waves, whose frequencies and phases are trained", .min = 0);
  LAMINA_OPTION(sigma, 0.2, "The deviation of the starting frequencies, in cycles for each unit", .above = 0);
  LAMINA_OPTION(negative_slope, 1.0, "What the outputs below 0 are multiplied by. 0 makes it a ReLU");
  LAMINA_EMBEDS(lamina::each_number(embedding_dim, terms));
  LAMINA_OPERANDS(lamina::bin_start("edges"), lamina::bin_end("edges"), lamina::parameter("frequencies", 0, sigma),
                  lamina::parameter("phases", 0, 3));

  template <class T> lamina::Array<T, 3> operator()(T x, T start, T end, T frequency, T phase) const {
    const T share = (x - start) / (end - start);
    const T ramp = lamina::select(end > start, 2 * lamina::select(share < 0, 0, lamina::min(share, 1)) - 1, 0);
    return {ramps * ramp, waves * lamina::cos(6.283185307179586 * frequency * x + phase), x};
  }

  template <class T> T activate(T z) const { return lamina::select(z > 0, z, negative_slope * z); }
};
LAMINA_EMBEDDING(MixedEmbedding,
                 "Embeds each numeric column by ramps, waves and its own value, followed by the other columns");
