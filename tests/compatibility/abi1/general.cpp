// A general layer as an author could write it for version 1. Its host code starts each of the SDK's own kernels.

#include <lamina/general.h>

using lamina::View;

template <class S> struct Shake {
  View<const S> x;
  View<S> center, shaken;
  lamina::Noise noise;
  S amount;

  void operator()(int trial, int row, int column) const {
    const S both = noise.uniform<S>(trial, row, column) + noise.normal<S>(trial, row, column);
    shaken(trial, row, column) = x(trial, row, column) - center(trial, 0, column) + amount * both;
  }
};

template <class S> struct AddBias {
  View<S> bias, y;

  void operator()(int trial, int row, int column) const { y(trial, row, column) += bias(trial, 0, column); }
};

template <class S> struct Element {
  View<const S> values;

  S operator()(int trial, int row, int column) const { return values(trial, row, column); }
};

#if LAMINA_HOST
/// y = (reverse(x) - center + noise) W' + b.
struct Mixer {
  LAMINA_WIDTH(units, "The output's width");
  LAMINA_INITIALIZER(init, "The weight's starting values");
  LAMINA_OPTION(bias, 0.1, "The bias's starting value", .start_only = true);
  LAMINA_TRAITS(lamina::backward_needs_input | lamina::backward_needs_output);

  enum Tensor { weight_tensor, bias_tensor, center_tensor };
  int inputs = 0;
  std::vector<int> reversed;
  std::vector<int> sources;

  void setup(lamina::Setup& setup) {
    inputs = setup.input_width();
    for (int i = inputs - 1; i >= 0; --i) {
      reversed.push_back(i);
      sources.push_back(setup.input_columns()[i].source);
    }
    setup.output(units);
    setup.parameter("weight", {units, inputs}, lamina::Start::normal(0, 0.1).unless(init, inputs, units));
    setup.parameter("bias", {units}, lamina::Start::constant(bias));
    setup.state("center", {inputs}, lamina::Start::uniform(-0.1, 0.1));
    setup.workspace(0, 2 * inputs);
  }

  void fit(const lamina::Fit& fit) const {
    for (int i = 0; i < inputs; ++i) {
      if (sources[i] >= 0) fit.tensor(center_tensor)[i] = fit.input(fit.rows() - 1, sources[i]) / 10;
    }
  }

  template <class S> void forward(const lamina::Pass<S>& pass) const {
    const View<S> shaken = pass.workspace().part(0, 2 * inputs), spare = shaken.from(inputs);
    pass.gather(pass.input(), reversed, spare);
    const S amount = pass.training() ? S(0.125) : 0;
    pass.for_each(pass.rows(), inputs, Shake<S>{spare, pass.tensor(center_tensor), shaken, pass.noise(), amount});
    pass.product(pass.rows(), units, inputs, shaken, false, pass.tensor(weight_tensor), true, pass.output());
    const AddBias<S> add{pass.tensor(bias_tensor), pass.output()};
    if (!pass.on_gpu()) return pass.for_each(pass.rows(), units, add);
    pass.launch("on_each<" + pass.scalar_name() + ">", {unsigned(pass.rows()), unsigned(pass.trials())}, {32}, add,
                units);
  }

  template <class S> void backward(const lamina::Pass<S>& pass) const {
    const View<S> shaken = pass.workspace().part(0, 2 * inputs), spare = shaken.from(inputs);
    const View<const S> dy = pass.output_gradient();
    pass.product(units, inputs, pass.rows(), dy, true, shaken, false, pass.gradient(weight_tensor));
    pass.sum_rows(units, Element<S>{dy}, pass.gradient(bias_tensor));
    if (!pass.input_gradient()) return;
    pass.product(pass.rows(), inputs, units, dy, false, pass.tensor(weight_tensor), false, spare);
    pass.scatter(spare, reversed, pass.input_gradient());
  }

  lamina::Traced trace(lamina::Traced x, const std::vector<lamina::Traced>& tensors) const {
    using lamina::Traced;
    const Traced picked =
        Traced::node("Gather", {x, Traced::integers({reversed.begin(), reversed.end()})}, {{"axis", 1}});
    return Traced::node("Gemm", {picked - tensors[center_tensor], tensors[weight_tensor]}, {{"transB", 1}}) +
           tensors[bias_tensor] + Traced::constant({1}, {0});
  }
};
LAMINA_GENERAL(Mixer, "Every service of a pass");

#else
template <class S> __global__ void on_each(AddBias<S> work, int columns) {
  for (int column = threadIdx.x; column < columns; column += blockDim.x) work(blockIdx.y, blockIdx.x, column);
}
#endif
