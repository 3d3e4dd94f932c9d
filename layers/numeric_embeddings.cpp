// Embeddings of numeric columns, after Gorishniy, Rubachev and Babenko (2022). Each number is encoded as a vector,
// which a small linear layer of that column's own turns into its embedding.

#include <lamina/general.h>

using lamina::View;

inline constexpr double turn = 6.283185307179586;

/// The chosen columns of a batch, their codes side by side, and the gradient of their embeddings before the ReLU.
template <class S> struct Numbers {
  View<S> x, codes, dz;
  int count;
};

template <class S> struct Finish {
  View<S> bias, y;
  bool rectifies;

  void operator()(int trial, int row, int column) const {
    const S z = y(trial, row, column) + bias(trial, 0, column);
    y(trial, row, column) = rectifies && z < 0 ? 0 : z;
  }
};

template <class S> struct BeforeActivation {
  View<const S> y, dy;
  View<S> dz;
  bool rectifies;

  void operator()(int trial, int row, int column) const {
    const S gradient = dy(trial, row, column);
    dz(trial, row, column) = rectifies && y(trial, row, column) <= 0 ? 0 : gradient;
  }
};

/// A `cell` is one column of one row. Its code is the cosines and then the sines.
template <class S> struct EncodeWaves {
  Numbers<S> numbers;
  View<S> frequencies;
  int waves;

  void operator()(int trial, int cell, int wave) const {
    const int row = cell / numbers.count;
    const int i = cell % numbers.count;
    const S angle = S(turn) * frequencies(trial, i, wave) * numbers.x(trial, row, i);
    numbers.codes(trial, row, 2 * i * waves + wave) = lamina::cos(angle);
    numbers.codes(trial, row, (2 * i + 1) * waves + wave) = lamina::sin(angle);
  }
};

/// Turns the codes' gradients into that of frequency times x, in the cosine's place, and that of the frequency for
/// this row.
template <class S> struct WaveGradients {
  Numbers<S> numbers;
  View<S> code_gradients, terms;
  int waves;

  void operator()(int trial, int cell, int wave) const {
    const int row = cell / numbers.count;
    const int i = cell % numbers.count;
    const int cosine = 2 * i * waves + wave;
    const int sine = cosine + waves;
    const S gradient = S(turn) * (code_gradients(trial, row, sine) * numbers.codes(trial, row, cosine) -
                                  code_gradients(trial, row, cosine) * numbers.codes(trial, row, sine));
    code_gradients(trial, row, cosine) = gradient;
    terms(trial, row, i * waves + wave) = gradient * numbers.x(trial, row, i);
  }
};

template <class S> struct WaveInputGradient {
  View<S> gradients, frequencies, dx;
  int waves;

  void operator()(int trial, int row, int i) const {
    S sum = 0;
    for (int wave = 0; wave < waves; ++wave)
      sum += gradients(trial, row, 2 * i * waves + wave) * frequencies(trial, i, wave);
    dx(trial, row, i) = sum;
  }
};

/// How far x has come through each bin, from 0 to 1. A bin between equal edges stays 0.
template <class S> struct EncodeBins {
  Numbers<S> numbers;
  View<S> edges;
  int bins;

  void operator()(int trial, int cell, int bin) const {
    const int row = cell / numbers.count;
    const int i = cell % numbers.count;
    const S low = edges(trial, i, bin);
    const S high = edges(trial, i, bin + 1);
    const S share = (numbers.x(trial, row, i) - low) / (high - low);
    const S clamped = share < 0 ? 0 : share > 1 ? 1 : share;
    numbers.codes(trial, row, i * bins + bin) = high > low ? clamped : 0;
  }
};

template <class S> struct BinInputGradient {
  Numbers<S> numbers;
  View<S> edges, weight, dx;
  int bins, width;

  void operator()(int trial, int row, int i) const {
    const S x = numbers.x(trial, row, i);
    int bin = 0;
    while (bin < bins && edges(trial, i, bin + 1) <= x) ++bin;
    const bool inside = bin < bins && edges(trial, i, bin) <= x;
    S sum = 0;
    for (int k = 0; inside && k < width; ++k)
      sum += numbers.dz(trial, row, i * width + k) * weight(trial, i, k * bins + bin);
    dx(trial, row, i) = inside ? sum / (edges(trial, i, bin + 1) - edges(trial, i, bin)) : 0;
  }
};

#if LAMINA_HOST
#include <algorithm>

#include "column_split.h"

using lamina::Index;
using lamina::Pass;
using lamina::Traced;

/// All but the encoding. The first two tensors are its weight [columns, width, code] and its bias.
struct NumericEmbedding {
  LAMINA_OPTION(embedding_dim, 16, "Outputs for each numeric column", .min = 1, .max = 4096);
  LAMINA_OPTION(activation, true, "Whether a ReLU follows each column's linear layer");
  LAMINA_TRAITS(lamina::backward_needs_output);

  enum Tensor { weight_tensor, bias_tensor, own_tensor };
  /// The parts of a row of the workspace.
  enum Part { x_part, dx_part, codes_part, dz_part, code_gradients_part, terms_part };

  ColumnSplit split;
  int code = 0;
  std::vector<Index> part_starts{0};

  /// `extra` has what each column needs of the parts after `dz_part`.
  void set_up(lamina::Setup& setup, int code_width, const std::vector<int>& extra) {
    split = {setup, LAMINA_COLUMN_NUMBER, embedding_dim,
             "It has no numeric column to embed. It must be the first layer, or follow only an Embedding."};
    code = code_width;
    const double bound = 1 / std::sqrt(code);
    setup.parameter("weight", {split.count(), embedding_dim, code}, lamina::Start::uniform(-bound, bound));
    setup.parameter("bias", {split.embedded_width}, lamina::Start::uniform(-bound, bound));
    std::vector<int> widths{1, 1, code, embedding_dim};
    widths.insert(widths.end(), extra.begin(), extra.end());
    // Matrix products are faster on aligned rows.
    for (const Index width : widths) part_starts.push_back(part_starts.back() + (width * split.count() + 7) / 8 * 8);
    if (part_starts.back() > 1 << 26) throw std::invalid_argument("The codes of one row would hold over 2^26 values.");
    setup.workspace(0, part_starts.back());
  }

  template <class S> View<S> at(const Pass<S>& pass, Part part) const {
    return pass.workspace().part(part_starts[part], part_starts.back());
  }

  template <class S> Numbers<S> numbers(const Pass<S>& pass) const {
    return {at(pass, x_part), at(pass, codes_part), at(pass, dz_part), split.count()};
  }

  template <class S> View<S> matrix(View<S> all, int i) const { return all.part(i * all.row_stride, code); }

  template <class S, class Encode> void embed(const Pass<S>& pass, int per_cell, const Encode& encode) const {
    pass.gather(pass.input(), split.chosen, at(pass, x_part));
    pass.for_each(pass.rows() * split.count(), per_cell, encode);
    for (int i = 0; i < split.count(); ++i) {
      pass.product(pass.rows(), embedding_dim, code, at(pass, codes_part).from(i * code), false,
                   matrix(pass.tensor(weight_tensor), i), true, pass.output().from(i * embedding_dim));
    }
    pass.for_each(pass.rows(), split.embedded_width, Finish<S>{pass.tensor(bias_tensor), pass.output(), activation});
    split.forward_others(pass);
  }

  template <class S> void linear_gradients(const Pass<S>& pass) const {
    const View<S> dz = at(pass, dz_part);
    pass.for_each(pass.rows(), split.embedded_width,
                  BeforeActivation<S>{pass.output(), pass.output_gradient(), dz, activation});
    pass.sum_rows(split.embedded_width, dz, pass.gradient(bias_tensor));
    for (int i = 0; i < split.count(); ++i) {
      pass.product(embedding_dim, code, pass.rows(), dz.from(i * embedding_dim), true,
                   at(pass, codes_part).from(i * code), false, matrix(pass.gradient(weight_tensor), i));
    }
  }

  /// `work` writes the chosen columns' gradients to `dx_part`.
  template <class S, class Work> void input_gradients(const Pass<S>& pass, const Work& work) const {
    if (!pass.input_gradient()) return;
    pass.for_each(pass.rows(), split.count(), work);
    pass.scatter(at(pass, dx_part), split.chosen, pass.input_gradient());
    split.backward_others(pass);
  }

  static Traced with_last_axis(Traced x) { return Traced::node("Unsqueeze", {x, Traced::integers({-1})}); }

  /// `codes` is [rows, columns, code].
  Traced trace_codes(Traced codes, Traced x, const std::vector<Traced>& tensors) const {
    const Traced mixed = Traced::node("MatMul", {tensors[weight_tensor], with_last_axis(codes)});
    const Traced z = split.trace_flat(mixed) + tensors[bias_tensor];
    return split.trace_output(activation ? Traced::node("Relu", {z}) : z, x);
  }
};

struct PeriodicEmbedding : NumericEmbedding {
  LAMINA_OPTION(frequencies, 16, "Trained frequencies for each column", .min = 1, .max = 4096);
  LAMINA_OPTION(sigma, 1.0, "The deviation of the starting frequencies, in cycles for each unit. Worth tuning",
                .above = 0, .start_only = true);

  void setup(lamina::Setup& setup) {
    set_up(setup, 2 * frequencies, {2 * frequencies, frequencies});
    setup.parameter("frequencies", {split.count(), frequencies}, lamina::Start::normal(0, sigma));
  }

  template <class S> void forward(const Pass<S>& pass) const {
    embed(pass, frequencies, EncodeWaves<S>{numbers(pass), pass.tensor(own_tensor), frequencies});
  }

  template <class S> void backward(const Pass<S>& pass) const {
    linear_gradients(pass);
    const View<S> gradients = at(pass, code_gradients_part);
    for (int i = 0; i < split.count(); ++i) {
      pass.product(pass.rows(), code, embedding_dim, at(pass, dz_part).from(i * embedding_dim), false,
                   matrix(pass.tensor(weight_tensor), i), false, gradients.from(i * code));
    }
    pass.for_each(pass.rows() * split.count(), frequencies,
                  WaveGradients<S>{numbers(pass), gradients, at(pass, terms_part), frequencies});
    pass.sum_rows(split.count() * frequencies, at(pass, terms_part), pass.gradient(own_tensor));
    input_gradients(pass, WaveInputGradient<S>{gradients, pass.tensor(own_tensor), at(pass, dx_part), frequencies});
  }

  Traced trace(Traced x, const std::vector<Traced>& tensors) const {
    const Traced angles = turn * tensors[own_tensor] * with_last_axis(split.trace_chosen(x));
    return trace_codes(Traced::node("Concat", {lamina::cos(angles), lamina::sin(angles)}, {{"axis", 2}}), x, tensors);
  }
};
LAMINA_GENERAL(PeriodicEmbedding,
               "Embeds each numeric column by waves of trained frequencies, followed by the other columns");

struct PiecewiseLinearEmbedding : NumericEmbedding {
  LAMINA_OPTION(bins, 48, "Bins for each column, with edges at the quantiles of the training rows", .min = 1,
                .max = 4096);

  std::vector<int> sources;

  void setup(lamina::Setup& setup) {
    set_up(setup, bins, {});
    for (const int column : split.chosen) sources.push_back(setup.input_columns()[column].source);
    if (std::ranges::min(sources) < 0) throw std::invalid_argument("Its numbers must be the model's own inputs.");
    setup.state("edges", {split.count(), bins + 1}, lamina::Start::constant(0));
  }

  void fit(const lamina::Fit& fit) const {
    std::vector<double> values(fit.rows());
    double* edge = fit.tensor(own_tensor);
    for (const int source : sources) {
      for (Index row = 0; row < fit.rows(); ++row) values[row] = fit.input(row, source);
      std::sort(values.begin(), values.end());
      for (Index bin = 0; bin <= bins; ++bin) {
        const Index place = bin * (fit.rows() - 1);
        const double* below = &values[place / bins];
        *edge++ = place % bins == 0 ? *below : std::lerp(below[0], below[1], static_cast<double>(place % bins) / bins);
      }
    }
  }

  template <class S> void forward(const Pass<S>& pass) const {
    embed(pass, bins, EncodeBins<S>{numbers(pass), pass.tensor(own_tensor), bins});
  }

  template <class S> void backward(const Pass<S>& pass) const {
    linear_gradients(pass);
    input_gradients(pass, BinInputGradient<S>{numbers(pass), pass.tensor(own_tensor), pass.tensor(weight_tensor),
                                              at(pass, dx_part), bins, embedding_dim});
  }

  Traced trace(Traced x, const std::vector<Traced>& tensors) const {
    const auto edges_from = [&](Index first) {
      return Traced::node("Slice", {tensors[own_tensor], Traced::integers({first}), Traced::integers({first + bins}),
                                    Traced::integers({1})});
    };
    const Traced low = edges_from(0);
    const Traced high = edges_from(1);
    const Traced share = (with_last_axis(split.trace_chosen(x)) - low) / (high - low);
    return trace_codes(lamina::select(high > low, lamina::clamp(share, 0, 1), 0), x, tensors);
  }
};
LAMINA_GENERAL(PiecewiseLinearEmbedding,
               "Embeds each numeric column by its progress through quantile bins, followed by the other columns");
#endif
