#include <lamina/embedding.h>

struct Embedding {
  LAMINA_OPTION(embedding_dim, 8, "Outputs for each categorical column", .min = 1, .max = 4096);
  LAMINA_INITIALIZER(init, "Starting vectors; by default standard normal. That of an unknown category starts at 0");
  LAMINA_TRAITS(lamina::category_indices);
  LAMINA_EMBEDS(lamina::each_category(embedding_dim, init));
  LAMINA_OPERANDS(lamina::table_rows());

  /// Row 0 stands for a missing or unknown category, and for anything that is no index.
  template <class T> T operator()(T category, T rows) const {
    return lamina::select((category >= 0) * (category < rows), category, 0);
  }
};
LAMINA_EMBEDDING(Embedding,
                 "A trained vector for each category of each categorical column, followed by the other columns");
