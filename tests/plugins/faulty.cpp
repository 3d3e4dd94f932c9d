// Plugins with one planted bug each, which `runner plugins check` must find.

#include <lamina/embedding.h>
#include <lamina/general.h>
#include <lamina/loss.h>
#include <lamina/pointwise.h>
#include <lamina/row.h>

/// Right only at the option's default.
struct ForgetsGain {
  LAMINA_OPTION(gain, 1.0, "Steepness");

  template <class T> T operator()(T x) const {
    return lamina::with_slope(x, lamina::sin(gain * x), lamina::cos(gain * x));
  }
};
LAMINA_POINTWISE(ForgetsGain, "");

struct UndeclaredKink {
  template <class T> T operator()(T x) const { return lamina::max(x, 1); }
};
LAMINA_POINTWISE(UndeclaredKink, "");

struct NaiveSoftplus {
  template <class T> T operator()(T x) const { return lamina::log(1 + lamina::exp(x)); }
};
LAMINA_POINTWISE(NaiveSoftplus, "");

/// Only the derivative overflows.
struct NaiveSwish {
  template <class T> T operator()(T x) const { return x / (1 + lamina::exp(-x)); }
};
LAMINA_POINTWISE(NaiveSwish, "");

struct WrongRowGradient {
  template <class T> T operator()(T x) const { return x - lamina::row_mean(x); }
  template <class T> T backward(T dy, T /*x*/) const { return dy; }
};
LAMINA_ROW(WrongRowGradient, "");

struct WrongLossGradient {
  template <class T> T operator()(T output, T target) const { return (output - target) * (output - target); }
  template <class T> T gradient(T output, T target) const { return output - target; }
};
LAMINA_LOSS(WrongLossGradient, "");

/// `with_slope` keeps the slope by the value, and loses that by the gate.
struct ForgetsGate {
  LAMINA_OPERANDS(lamina::next_part());

  template <class T> T operator()(T value, T gate) const { return lamina::with_slope(value, value * gate, gate); }
};
LAMINA_POINTWISE(ForgetsGate, "");

struct ForgetsMean {
  LAMINA_OPERANDS(lamina::batch_mean("mean", 0.1));

  template <class T> T operator()(T x, T mean) const { return lamina::with_slope(x, x - mean, T(1)); }
};
LAMINA_POINTWISE(ForgetsMean, "");

struct NormWithoutEps {
  LAMINA_OPERANDS(lamina::batch_variance("variance", 0.1));

  template <class T> T operator()(T x, T variance) const { return x / lamina::sqrt(variance); }
};
LAMINA_POINTWISE(NormWithoutEps, "");

struct ForgetsMembers {
  LAMINA_OPERANDS(lamina::member_parameter("shift", 0));

  template <class T> T operator()(T x, T shift) const { return lamina::with_slope(x, x + shift, T(1)); }
};
LAMINA_POINTWISE(ForgetsMembers, "");

struct WrongSecondCode {
  LAMINA_EMBEDS(lamina::each_number(2, 3));
  LAMINA_OPERANDS(lamina::parameter("phase", 0, 1));

  template <class T> lamina::Array<T, 2> operator()(T x, T phase) const {
    return {lamina::sin(x + phase), lamina::with_slope(x, lamina::cos(x + phase), -lamina::sin(x + phase))};
  }
};
LAMINA_EMBEDDING(WrongSecondCode, "");

struct WrongActivation {
  LAMINA_EMBEDS(lamina::each_number(2, 3));

  template <class T> T operator()(T x) const { return lamina::tanh(x); }
  template <class T> T activate(T z) const { return lamina::with_slope(z, lamina::tanh(z), T(1)); }
};
LAMINA_EMBEDDING(WrongActivation, "");

struct DividesByEmptyBin {
  LAMINA_EMBEDS(lamina::each_number(2, 3));
  LAMINA_OPERANDS(lamina::bin_start("edges"), lamina::bin_end("edges"));

  template <class T> T operator()(T x, T start, T end) const { return lamina::tanh((x - start) / (end - start)); }
};
LAMINA_EMBEDDING(DividesByEmptyBin, "");

struct LeavesItsTable {
  LAMINA_TRAITS(lamina::category_indices);
  LAMINA_EMBEDS(lamina::each_category(2));

  template <class T> T operator()(T category) const { return category + 1; }
};
LAMINA_EMBEDDING(LeavesItsTable, "");

enum class Bug { weight_gradient, extra_column, extra_row, first_trial, adds, input_trait, writes_input, skips_row };

template <class S> struct Multiply {
  lamina::View<const S> a, weight;
  lamina::View<S> result;

  void operator()(int trial, int row, int i) const { result(trial, row, i) = a(trial, row, i) * weight(trial, 0, i); }
};

template <class S> struct Product {
  lamina::View<const S> a, b;

  S operator()(int trial, int row, int i) const { return a(trial, row, i) * b(trial, row, i); }
};

#if LAMINA_HOST
/// x times a weight for each column.
template <Bug bug> struct Scale {
  LAMINA_TRAITS(bug == Bug::input_trait ? lamina::backward_needs_output : lamina::backward_needs_input);
  int width = 0;

  void setup(lamina::Setup& setup) {
    width = setup.input_width();
    setup.parameter("weight", {width}, lamina::Start::constant(1));
  }

  template <class S> void forward(const lamina::Pass<S>& pass) const {
    lamina::View<S> weight = pass.tensor(0);
    if (bug == Bug::first_trial) weight.trial_stride = 0;
    pass.for_each(pass.rows() - (bug == Bug::skips_row), width + (bug == Bug::extra_column),
                  Multiply<S>{pass.input(), weight, pass.output()});
    if (bug == Bug::writes_input) const_cast<S&>(pass.input()(0, 0, 0)) = 0;
  }

  template <class S> void backward(const lamina::Pass<S>& pass) const {
    const auto dy = pass.output_gradient();
    const S earlier = pass.gradient(0)(0, 0, 0);
    pass.sum_rows(width, Product<S>{dy, bug == Bug::weight_gradient ? dy : pass.input()}, pass.gradient(0));
    if (bug == Bug::adds) pass.gradient(0)(0, 0, 0) += earlier;
    if (const auto dx = pass.input_gradient()) {
      pass.for_each(pass.rows() + (bug == Bug::extra_row), width, Multiply<S>{dy, pass.tensor(0), dx});
    }
  }
};

#define PLANT(Name, bug)        \
  using Name = Scale<Bug::bug>; \
  LAMINA_GENERAL(Name, "")
PLANT(WrongWeightGradient, weight_gradient);
PLANT(WritesExtraColumn, extra_column);
PLANT(WritesExtraRow, extra_row);
PLANT(ReadsFirstTrial, first_trial);
PLANT(AddsToGradient, adds);
PLANT(LacksInputTrait, input_trait);
PLANT(WritesInput, writes_input);
PLANT(SkipsLastRow, skips_row);
#endif
