#include <lamina/general.h>

using lamina::View;

/// Writes one element of the output: y = a x + b.
template <class S> struct ScaleShiftOutput {
  View<const S> x;
  View<S> a, b, y;

  void operator()(int trial, int row, int i) const {
    y(trial, row, i) = a(trial, 0, i) * x(trial, row, i) + b(trial, 0, i);
  }
};

/// Writes one element of the input's gradient.
template <class S> struct ScaleShiftInputGradient {
  View<const S> dy;
  View<S> a, dx;

  void operator()(int trial, int row, int i) const { dx(trial, row, i) = dy(trial, row, i) * a(trial, 0, i); }
};

/// Returns what one row adds to the gradient of a.
template <class S> struct ScaleShiftScaleTerm {
  View<const S> dy, x;

  S operator()(int trial, int row, int i) const { return dy(trial, row, i) * x(trial, row, i); }
};

#if LAMINA_HOST
struct ScaleShift {
  LAMINA_OPTION(init, 1.0, "The starting scale", .start_only = true);
  LAMINA_TRAITS(lamina::backward_needs_input);

  int width = 0;
  int scale = 0;
  int shift = 0;

  void setup(lamina::Setup& setup) {
    width = setup.input_width();
    scale = setup.parameter("scale", {width}, lamina::Start::constant(init));
    shift = setup.parameter("shift", {width}, lamina::Start::constant(0));
  }

  template <class S> void forward(const lamina::Pass<S>& pass) const {
    const View<S> a = pass.tensor(scale), b = pass.tensor(shift);
    pass.for_each(pass.rows(), width, ScaleShiftOutput<S>{pass.input(), a, b, pass.output()});
  }

  template <class S> void backward(const lamina::Pass<S>& pass) const {
    const View<const S> dy = pass.output_gradient();
    pass.sum_rows(width, ScaleShiftScaleTerm<S>{dy, pass.input()}, pass.gradient(scale));
    pass.sum_rows(width, dy, pass.gradient(shift));
    const View<S> dx = pass.input_gradient();  // Empty where no earlier layer trains.
    if (dx) pass.for_each(pass.rows(), width, ScaleShiftInputGradient<S>{dy, pass.tensor(scale), dx});
  }

  lamina::Traced trace(lamina::Traced x, const std::vector<lamina::Traced>& tensors) const {
    return tensors[scale] * x + tensors[shift];
  }
};
LAMINA_GENERAL(ScaleShift, "A trained scale and shift for each column");
#endif
