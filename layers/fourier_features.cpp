#include <lamina/general.h>

using lamina::View;

inline constexpr double turn = 6.283185307179586;

// These are loops and not matrix products, because rounding a product's inputs to bf16 would scramble the phases.

template <class S> struct Waves {
  View<const S> x;
  View<S> frequencies, y;
  int inputs, waves;

  void operator()(int trial, int row, int wave) const {
    S cycles = 0;
    for (int i = 0; i < inputs; ++i) cycles += frequencies(trial, wave, i) * x(trial, row, i);
    y(trial, row, wave) = lamina::cos(S(turn) * cycles);
    y(trial, row, waves + wave) = lamina::sin(S(turn) * cycles);
  }
};

template <class S> struct WavesGradient {
  View<const S> y, dy;
  View<S> frequencies, dx;
  int waves;

  void operator()(int trial, int row, int i) const {
    S sum = 0;
    for (int wave = 0; wave < waves; ++wave) {
      sum += frequencies(trial, wave, i) *
             (dy(trial, row, waves + wave) * y(trial, row, wave) - dy(trial, row, wave) * y(trial, row, waves + wave));
    }
    dx(trial, row, i) = S(turn) * sum;
  }
};

#if LAMINA_HOST
/// After Tancik et al. (2020).
struct FourierFeatures {
  LAMINA_OPTION(frequencies, 128, "Random directions, each of which gives a cosine and a sine", .min = 1);
  LAMINA_OPTION(sigma, 1.0, "The deviation of the frequencies, in cycles for each unit", .above = 0,
                .start_only = true);
  LAMINA_TRAITS(lamina::backward_needs_output);

  int inputs = 0;

  void setup(lamina::Setup& setup) {
    inputs = setup.input_width();
    setup.output(2 * lamina::Index{frequencies});
    setup.state("frequencies", {frequencies, inputs}, lamina::Start::normal(0, sigma));
  }

  template <class S> void forward(const lamina::Pass<S>& pass) const {
    pass.for_each(pass.rows(), frequencies, Waves<S>{pass.input(), pass.tensor(0), pass.output(), inputs, frequencies});
  }

  template <class S> void backward(const lamina::Pass<S>& pass) const {
    if (const View<S> dx = pass.input_gradient()) {
      pass.for_each(pass.rows(), inputs,
                    WavesGradient<S>{pass.output(), pass.output_gradient(), pass.tensor(0), dx, frequencies});
    }
  }

  lamina::Traced trace(lamina::Traced x, const std::vector<lamina::Traced>& tensors) const {
    const lamina::Traced angles = turn * lamina::Traced::node("Gemm", {x, tensors[0]}, {{"transB", 1}});
    return lamina::Traced::node("Concat", {lamina::cos(angles), lamina::sin(angles)}, {{"axis", 1}});
  }
};
LAMINA_GENERAL(FourierFeatures,
               "cos(2 pi x B') and then sin(2 pi x B'), for a fixed random B: an encoding of coordinates");
#endif
