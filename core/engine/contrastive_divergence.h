#pragma once

// The one implementation of RBM training, which the C++ compiler builds for the CPU and nvcc for the GPU.

#include <lamina/abi.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/parallel.h"
#include "engine/chunk_feed.h"
#include "engine/portable/streams.h"
#include "engine/rbm.h"

namespace lamina::rbm {

// Each of these does one element's work. Arrays are dense [row][unit].

template <class S> struct Copy {
  const S* from;
  S* to;

  LAMINA_INLINE void operator()(Index i, int /*row*/, int /*unit*/) const { to[i] = from[i]; }
};

template <class S> struct Activate {
  S* values;
  const S* bias;
  bool is_linear;
  S sign;

  LAMINA_INLINE void operator()(Index i, int /*row*/, int unit) const {
    const S x = values[i] + bias[unit];
    values[i] = sign * (is_linear ? x : scalar::sigmoid(x));
  }
};

template <class S> struct Sample {
  const S* probabilities;
  S* states;
  Random random;

  LAMINA_INLINE void operator()(Index i, int row, int unit) const {
    states[i] = probabilities[i] > random.uniform<S>(row, unit) ? 1 : 0;
  }
};

/// Compares the first `rows` rows of `values`, from the data, with the next `rows`, from the reconstruction.
template <class S> struct CompareColumns {
  const S* values;
  int rows, width;
  /// -1 where the reconstruction's half is stored negated.
  S sign;
  S* difference;
  /// May be null.
  double* squared_error;

  LAMINA_INLINE void operator()(Index /*i*/, int /*row*/, int unit) const {
    S sum = 0, squares = 0;
    for (Index row = 0; row < rows; ++row) {
      const S change = values[row * width + unit] - sign * values[(rows + row) * width + unit];
      sum += change;
      squares += change * change;
    }
    difference[unit] = sum;
    if (squared_error != nullptr) squared_error[unit] += squares;
  }
};

template <class S> struct Ascend {
  S* values;
  S* velocity;
  const S* difference;
  S rate, momentum, decay, rows;

  LAMINA_INLINE void operator()(Index i, int /*row*/, int /*unit*/) const {
    const S gradient = -difference[i] / rows + decay * values[i];
    velocity[i] = momentum * velocity[i] - rate * gradient;
    values[i] += velocity[i];
  }
};

/// Trains the last RBM of a stack on the hidden probabilities of those before it.
///
/// `Backend` has `allocate<T>(count)` for zeroed memory that it owns, `upload`, `download`, `product<S>` and
/// `for_each(rows, width, work)`. They must take effect in the order of the calls.
template <class S, class Backend> class ContrastiveDivergence {
 public:
  ContrastiveDivergence(Backend& backend, std::span<Rbm> stack, const RbmTraining& training, const Samples& samples)
      : backend_(backend), stack_(stack), training_(training), samples_(samples), batch_(training.batch_size) {
    for (const Rbm& rbm : stack) {
      const auto visible = static_cast<int>(rbm.visible_bias.size()), hidden = static_cast<int>(rbm.hidden_bias.size());
      layers_.push_back({visible, hidden, copy_of(rbm.weights), copy_of(rbm.hidden_bias), zeros(2 * batch_ * visible)});
    }
    const Layer& top = layers_.back();
    hidden_ = zeros(2 * batch_ * top.hidden);
    states_ = zeros(batch_ * top.hidden);
    squared_error_ = backend.template allocate<double>(top.visible);
    weights_ = parameter(top.weights, top.hidden, top.visible);
    hidden_bias_ = parameter(top.bias, 1, top.hidden);
    visible_bias_ = parameter(copy_of(stack.back().visible_bias), 1, top.visible);
  }

  void run() {
    std::vector<double> errors(layers_.back().visible);
    // A pointer that owns nothing: the caller's samples outlive this call.
    HostChunks chunks({std::shared_ptr<const Samples>(), &samples_}, batch_, true);
    Index pass = 0;
    for (Index epoch = 0; epoch < training_.epochs; ++epoch) {
      std::fill(errors.begin(), errors.end(), 0);
      backend_.upload(squared_error_, errors.data(), std::ssize(errors));
      chunks.for_each([&](const Samples& samples) { run_pass(samples, pass++); });
      backend_.download(errors.data(), squared_error_, std::ssize(errors));
      const double error =
          std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(samples_.count * std::ssize(errors));
      if (training_.after_epoch) training_.after_epoch(error);
      if (!std::isfinite(error)) break;
    }
    fetch(weights_, stack_.back().weights);
    fetch(hidden_bias_, stack_.back().hidden_bias);
    fetch(visible_bias_, stack_.back().visible_bias);
  }

 private:
  /// The host gathers this many numbers at a time, so that the device rarely waits for it.
  static constexpr Index upload_numbers = 1 << 22;

  struct Layer {
    int visible, hidden;
    S *weights, *bias;
    /// A batch, and below it that batch's reconstruction.
    S* input;
  };

  struct Parameter {
    S *values, *velocity, *difference;
    int rows, width;
  };

  S* zeros(Index count) { return backend_.template allocate<S>(count); }
  Parameter parameter(S* values, int rows, int width) {
    return {values, zeros(Index{rows} * width), zeros(Index{rows} * width), rows, width};
  }

  S* copy_of(const std::vector<double>& values) {
    const std::vector<S> rounded(values.begin(), values.end());
    S* copy = zeros(std::ssize(values));
    backend_.upload(copy, rounded.data(), std::ssize(values));
    return copy;
  }

  void fetch(const Parameter& parameter, std::vector<double>& into) {
    std::vector<S> values(into.size());
    backend_.download(values.data(), parameter.values, std::ssize(values));
    into.assign(values.begin(), values.end());
  }

  /// Trains once on each of these samples, which are a whole epoch or one chunk of streamed data.
  void run_pass(const Samples& samples, Index pass) {
    const Shuffle order(InlinePhilox{}, training_.seed, pass, static_cast<unsigned>(samples.count));
    const Index width = layers_.front().visible;
    const Index upload_rows = std::min(samples_.count, std::max<Index>(1, upload_numbers / width / batch_) * batch_);
    std::vector<S> gathered(upload_rows * width);
    if (uploaded_ == nullptr) uploaded_ = zeros(upload_rows * width);
    for (Index first = 0; first < samples.count; first += upload_rows) {
      const Index count = std::min(upload_rows, samples.count - first);
      parallel_for(ceil_div(count, batch_), [&](Index batch) {
        for (Index i = batch * batch_; i < std::min(count, (batch + 1) * batch_); ++i)
          read_inputs(samples, order(static_cast<unsigned>(first + i)), gathered.data() + i * width);
      });
      backend_.upload(uploaded_, gathered.data(), count * width);
      for (Index i = 0; i < count; i += batch_)
        step(uploaded_ + i * width, static_cast<int>(std::min(batch_, count - i)));
    }
  }

  void multiply(bool transpose_a, bool transpose_b, int m, int n, int k, S* a, S* b, S* c) {
    backend_.template product<S>({0, transpose_a, transpose_b, m, n, k, LaminaView{a, 0, transpose_a ? m : k},
                                  LaminaView{b, 0, transpose_b ? k : n}, LaminaView{c, 0, n}});
  }

  void infer(const Layer& layer, S* visible, S* hidden, int rows, S sign) {
    multiply(false, true, rows, layer.hidden, layer.visible, visible, layer.weights, hidden);
    backend_.for_each(rows, layer.hidden, Activate<S>{hidden, layer.bias, false, sign});
  }

  void step(const S* batch, int rows) {
    backend_.for_each(rows, layers_.front().visible, Copy<S>{batch, layers_.front().input});
    for (std::size_t i = 1; i < layers_.size(); ++i)
      infer(layers_[i - 1], layers_[i - 1].input, layers_[i].input, rows, 1);
    const Layer& top = layers_.back();
    S* reconstruction = top.input + Index{rows} * top.visible;
    infer(top, top.input, hidden_, rows, 1);
    const Random random{training_.seed, step_++, rbm_stream(static_cast<int>(layers_.size()))};
    backend_.for_each(rows, top.hidden, Sample<S>{hidden_, states_, random});
    multiply(false, false, rows, top.visible, top.hidden, states_, top.weights, reconstruction);
    backend_.for_each(rows, top.visible,
                      Activate<S>{reconstruction, visible_bias_.values, stack_.back().is_gaussian, 1});
    // With the second hidden half negated, one product gives the difference of the two correlations.
    infer(top, reconstruction, hidden_ + Index{rows} * top.hidden, rows, -1);
    multiply(true, false, top.hidden, top.visible, 2 * rows, hidden_, top.input, weights_.difference);
    backend_.for_each(1, top.hidden,
                      CompareColumns<S>{hidden_, rows, top.hidden, -1, hidden_bias_.difference, nullptr});
    backend_.for_each(1, top.visible,
                      CompareColumns<S>{top.input, rows, top.visible, 1, visible_bias_.difference, squared_error_});
    for (const Parameter* p : {&weights_, &hidden_bias_, &visible_bias_}) {
      const double decay = p == &weights_ ? training_.weight_decay : 0;
      backend_.for_each(p->rows, p->width,
                        Ascend<S>{p->values, p->velocity, p->difference, static_cast<S>(training_.lr),
                                  static_cast<S>(training_.momentum), static_cast<S>(decay), static_cast<S>(rows)});
    }
  }

  Backend& backend_;
  std::span<Rbm> stack_;
  const RbmTraining& training_;
  const Samples& samples_;
  Index batch_;
  Index step_ = 0;
  std::vector<Layer> layers_;
  S *uploaded_ = nullptr, *hidden_, *states_;
  double* squared_error_;
  Parameter weights_, hidden_bias_, visible_bias_;
};

template <class Backend>
void train(Backend& backend, std::span<Rbm> stack, const RbmTraining& training, const Samples& samples) {
  if (training.fp64) return ContrastiveDivergence<double, Backend>(backend, stack, training, samples).run();
  ContrastiveDivergence<float, Backend>(backend, stack, training, samples).run();
}

}  // namespace lamina::rbm
