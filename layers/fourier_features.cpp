#include <lamina/embedding.h>

/// After Tancik et al. (2020).
struct FourierFeatures {
  LAMINA_OPTION(frequencies, 128, "Random directions, each of which gives a cosine and a sine", .min = 1);
  LAMINA_OPTION(sigma, 1.0, "The deviation of the frequencies, in cycles for each unit", .above = 0);
  LAMINA_EMBEDS(lamina::projections(frequencies, "frequencies", sigma));

  template <class T> lamina::Array<T, 2> operator()(T cycles) const {
    const T angle = 6.283185307179586 * cycles;
    return {lamina::cos(angle), lamina::sin(angle)};
  }
};
LAMINA_EMBEDDING(FourierFeatures,
                 "cos(2 pi x B') and then sin(2 pi x B'), for a fixed random B: an encoding of coordinates");
