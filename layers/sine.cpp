#include <lamina/pointwise.h>

struct Sine {
  LAMINA_OPTION(frequency, 1.0, "Radians for each unit of x");

  template <class T> T operator()(T x) const { return lamina::sin(frequency * x); }
};
LAMINA_POINTWISE(Sine, "sin(frequency x)");
