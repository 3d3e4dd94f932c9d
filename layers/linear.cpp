#include <lamina/general.h>

template <class S> struct AddBias {
  lamina::View<S> output;
  lamina::View<S> bias;

  void operator()(int trial, int row, int column) const { output(trial, row, column) += bias(trial, 0, column); }
};

#if LAMINA_HOST
struct Linear {
  LAMINA_WIDTH(units, "Outputs");
  LAMINA_OPTION(bias, true, "Whether to add a trained bias");
  LAMINA_INITIALIZER(init, "Starting weights; by default uniform within 1 / sqrt(inputs) of zero");
  LAMINA_INITIALIZER(bias_init, "Starting bias; by default uniform within 1 / sqrt(inputs) of zero");
  LAMINA_TRAITS(lamina::affine | lamina::backward_needs_input);

  enum Tensor { weight_tensor, bias_tensor };
  int inputs = 0;

  void setup(lamina::Setup& setup) {
    inputs = setup.input_width();
    const double bound = 1 / std::sqrt(inputs);
    const auto start = lamina::Start::uniform(-bound, bound);
    setup.output(units);
    setup.parameter("weight", {units, inputs}, start.unless(init, inputs, units));
    if (bias) setup.parameter("bias", {units}, start.unless(bias_init, inputs, units));
  }

  template <class S> void forward(const lamina::Pass<S>& pass) const {
    pass.product(pass.rows(), units, inputs, pass.input(), false, pass.tensor(weight_tensor), true, pass.output());
    if (bias) pass.for_each(pass.rows(), units, AddBias<S>{pass.output(), pass.tensor(bias_tensor)});
  }

  template <class S> void backward(const lamina::Pass<S>& pass) const {
    const auto dy = pass.output_gradient();
    pass.product(units, inputs, pass.rows(), dy, true, pass.input(), false, pass.gradient(weight_tensor));
    if (bias) pass.sum_rows(units, dy, pass.gradient(bias_tensor));
    if (const auto dx = pass.input_gradient()) {
      pass.product(pass.rows(), inputs, units, dy, false, pass.tensor(weight_tensor), false, dx);
    }
  }

  lamina::Traced trace(lamina::Traced x, std::vector<lamina::Traced> tensors) const {
    tensors.insert(tensors.begin(), x);
    return lamina::Traced::node("Gemm", tensors, {{"transB", 1}});
  }
};
LAMINA_GENERAL(Linear, "x W' + b, with W stored as [outputs, inputs]");
#endif
