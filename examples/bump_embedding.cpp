#include <lamina/embedding.h>

struct BumpEmbedding {
  LAMINA_OPTION(embedding_dim, 16, "Outputs for each numeric column", .min = 1);
  LAMINA_OPTION(bumps, 32, "Trained bumps for each column", .min = 1);
  LAMINA_EMBEDS(lamina::each_number(embedding_dim, bumps));
  LAMINA_OPERANDS(lamina::parameter("centres", 0, 1), lamina::parameter("sharpness", 2));

  template <class T> T operator()(T x, T centre, T sharpness) const {
    const T distance = sharpness * (x - centre);
    return lamina::exp(-distance * distance);
  }

  template <class T> T activate(T z) const { return lamina::max(z, 0); }
};
LAMINA_EMBEDDING(BumpEmbedding, "Embeds each number by its nearness to trained centres");
