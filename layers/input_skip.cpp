#include <lamina/pointwise.h>

struct InputSkip {
  LAMINA_OPTION(first_column, 0, "The first of the model's inputs to add, counted from 0 after preprocessing",
                .min = 0);
  LAMINA_OPERANDS(lamina::model_input(first_column));

  template <class T> T operator()(T x, T input) const { return x + input; }
};
LAMINA_POINTWISE(InputSkip, "Adds a run of the model's own inputs, one to each column");
