// The layers of an ensemble that shares its large weights, after TabM (Gorishniy, Kotelnikov and Babenko, 2024).
// MemberLinear is beside Linear.

#include <lamina/pointwise.h>

struct Members {
  LAMINA_MEMBERS(count, 32, "The members of the ensemble");

  template <class T> T operator()(T x) const { return x; }
};
LAMINA_POINTWISE(Members, "Repeats each row for every member. Losses and predictions are the means over the members");

struct MemberScale {
  LAMINA_OPTION(mean, 1.0, "The mean of the starting scales");
  LAMINA_OPTION(deviation, 0.0, "Their deviation. Above 0 it sets the members apart from the start", .min = 0);
  LAMINA_OPERANDS(lamina::member_parameter("weight", mean, deviation));

  template <class T> T operator()(T x, T scale) const { return x * scale; }
};
LAMINA_POINTWISE(MemberScale, "Multiplies by a trained value for each member and column");

struct MemberBias {
  LAMINA_OPERANDS(lamina::member_parameter("bias", 0));

  template <class T> T operator()(T x, T bias) const { return x + bias; }
};
LAMINA_POINTWISE(MemberBias, "Adds a trained value for each member and column");
