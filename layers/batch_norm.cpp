#include <lamina/general.h>

using lamina::View;

/// A column's statistics in this step, as rows of the workspace. The last two are summed across ranks together.
enum Statistic { sum_row, squares_row, mean_row, inverse_deviation_row, dy_row, dy_normal_row, statistic_rows };

template <class S> struct SquaredDeviation {
  View<const S> x;
  View<S> statistics;
  S share;

  S operator()(int trial, int row, int column) const {
    const S deviation = x(trial, row, column) - statistics(trial, sum_row, column) * share;
    return deviation * deviation;
  }
};

/// Settles the mean and the deviation to divide by: the batch's, or the running ones where `rows` is 0.
template <class S> struct Settle {
  View<S> statistics, running_mean, running_variance;
  S rows, momentum, eps;

  void operator()(int trial, int /*row*/, int column) const {
    S& kept_mean = running_mean(trial, 0, column);
    S& kept_variance = running_variance(trial, 0, column);
    const S mean = rows > 0 ? statistics(trial, sum_row, column) / rows : kept_mean;
    const S variance = rows > 0 ? statistics(trial, squares_row, column) / rows : kept_variance;
    statistics(trial, mean_row, column) = mean;
    statistics(trial, inverse_deviation_row, column) = 1 / lamina::sqrt(variance + eps);
    if (rows == 0) return;
    kept_mean += momentum * (mean - kept_mean);
    kept_variance += momentum * (variance * rows / (rows - 1) - kept_variance);
  }
};

template <class S> struct Normal {
  View<const S> x;
  View<S> statistics;

  S operator()(int trial, int row, int column) const {
    return (x(trial, row, column) - statistics(trial, mean_row, column)) *
           statistics(trial, inverse_deviation_row, column);
  }
};

template <class S> struct Normalise {
  Normal<S> normal;
  View<S> weight, bias, y;

  void operator()(int trial, int row, int column) const {
    const S value = normal(trial, row, column);
    y(trial, row, column) = weight ? value * weight(trial, 0, column) + bias(trial, 0, column) : value;
  }
};

template <class S> struct GradientTimesNormal {
  Normal<S> normal;
  View<const S> dy;

  S operator()(int trial, int row, int column) const { return dy(trial, row, column) * normal(trial, row, column); }
};

template <class S> struct TensorGradients {
  View<S> statistics, weight, bias;

  void operator()(int trial, int /*row*/, int column) const {
    weight(trial, 0, column) = statistics(trial, dy_normal_row, column);
    bias(trial, 0, column) = statistics(trial, dy_row, column);
  }
};

template <class S> struct InputGradient {
  Normal<S> normal;
  View<const S> dy;
  View<S> weight, dx;
  /// Of each row in the statistics. 0 for the running ones.
  S share;

  void operator()(int trial, int row, int column) const {
    const auto of = [&](Statistic statistic) { return normal.statistics(trial, statistic, column); };
    const S through_statistics = share * (of(dy_row) + normal(trial, row, column) * of(dy_normal_row));
    const S slope = of(inverse_deviation_row) * (weight ? weight(trial, 0, column) : 1);
    dx(trial, row, column) = slope * (dy(trial, row, column) - through_statistics);
  }
};

#if LAMINA_HOST
struct BatchNorm {
  LAMINA_OPTION(eps, 1e-5, "Added to the variance", .above = 0);
  LAMINA_OPTION(momentum, 0.1, "The share of each batch in the running statistics", .min = 0, .max = 1);
  LAMINA_OPTION(affine, true, "Whether to train a scale and a bias for each column");
  LAMINA_TRAITS(lamina::backward_needs_input);

  enum Tensor { mean_tensor, variance_tensor, weight_tensor, bias_tensor };
  int width = 0;

  void setup(lamina::Setup& setup) {
    width = setup.input_width();
    setup.state("running_mean", {width}, lamina::Start::constant(0));
    setup.state("running_var", {width}, lamina::Start::constant(1));
    if (affine) setup.parameter("weight", {width}, lamina::Start::constant(1));
    if (affine) setup.parameter("bias", {width}, lamina::Start::constant(0));
    setup.workspace(lamina::Index{statistic_rows} * width);
  }

  template <class S> void forward(const lamina::Pass<S>& pass) const {
    const View<S> statistics = at(pass, sum_row);
    const int rows = counted_rows(pass);
    if (rows > 0) {
      pass.sum_rows(width, pass.input(), at(pass, sum_row));
      pass.sum_across_ranks(at(pass, sum_row), width);
      pass.sum_rows(width, SquaredDeviation<S>{pass.input(), statistics, S(1) / rows}, at(pass, squares_row));
      pass.sum_across_ranks(at(pass, squares_row), width);
    }
    pass.for_each(
        1, width,
        Settle<S>{statistics, pass.tensor(mean_tensor), pass.tensor(variance_tensor), S(rows), S(momentum), S(eps)});
    pass.for_each(
        pass.rows(), width,
        Normalise<S>{
            {pass.input(), statistics}, trained(pass, weight_tensor), trained(pass, bias_tensor), pass.output()});
  }

  template <class S> void backward(const lamina::Pass<S>& pass) const {
    const Normal<S> normal{pass.input(), at(pass, sum_row)};
    const auto dy = pass.output_gradient();
    pass.sum_rows(width, dy, at(pass, dy_row));
    pass.sum_rows(width, GradientTimesNormal<S>{normal, dy}, at(pass, dy_normal_row));
    if (affine) {
      pass.for_each(1, width,
                    TensorGradients<S>{normal.statistics, pass.gradient(weight_tensor), pass.gradient(bias_tensor)});
    }
    if (!pass.input_gradient()) return;
    const int rows = counted_rows(pass);
    if (rows > 0) pass.sum_across_ranks(at(pass, dy_row), 2 * width);
    pass.for_each(
        pass.rows(), width,
        InputGradient<S>{normal, dy, trained(pass, weight_tensor), pass.input_gradient(), rows > 0 ? S(1) / rows : 0});
  }

  lamina::Traced trace(lamina::Traced x, const std::vector<lamina::Traced>& tensors) const {
    const lamina::Traced normal = (x - tensors[mean_tensor]) / lamina::sqrt(tensors[variance_tensor] + eps);
    return affine ? normal * tensors[weight_tensor] + tensors[bias_tensor] : normal;
  }

  /// One row has no variance, so such a batch uses the running statistics and leaves them alone.
  template <class S> static int counted_rows(const lamina::Pass<S>& pass) {
    return pass.training() && pass.total_rows() > 1 ? pass.total_rows() : 0;
  }

  template <class S> View<S> at(const lamina::Pass<S>& pass, Statistic row) const {
    return pass.workspace().part(static_cast<lamina::Index>(row) * width, width);
  }

  template <class S> View<S> trained(const lamina::Pass<S>& pass, Tensor tensor) const {
    return affine ? pass.tensor(tensor) : View<S>{};
  }
};
LAMINA_GENERAL(BatchNorm,
               "Gives each column mean 0 and variance 1 over the batch, or by running statistics at inference");
#endif
