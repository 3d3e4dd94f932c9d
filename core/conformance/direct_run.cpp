#include "conformance/direct_run.h"

#include <deque>

#include "conformance/guarded_array.h"
#include "cpu/product.h"
#include "model/callback.h"
#include "plan/plan.h"

namespace lamina::conformance {
namespace {

constexpr int padding = 8;

template <class S> class DirectRun {
 public:
  using Array = GuardedArray<S>;

  DirectRun(const Subject& subject, std::span<const Inputs> trials, const Call& call)
      : subject_(subject),
        layer_(subject.layer()),
        trials_(trials),
        call_(call),
        count_(static_cast<int>(trials.size())) {
    for (std::size_t i = 0; i < trials.front().arguments.size(); ++i) {
      arguments_.push_back(
          filled([i](const Inputs& inputs) -> const Matrix& { return inputs.arguments[i]; }, stride(i)));
      if (!is_state(i) || call.mode == LAMINA_MODE_INFERENCE) arguments_.back()->lock();
    }
    gradients_.resize(arguments_.size());
    const Shape output = subject.output_shape();
    const std::int64_t output_stride = row_stride(output.width);
    output_ = add("the output", output.rows, output.width, output_stride);
    output_gradient_ =
        filled([](const Inputs& inputs) -> const Matrix& { return inputs.output_gradient; }, output_stride);
    output_gradient_->lock();
  }

  std::vector<Results> run() {
    subject_.is_general() ? run_general() : run_formula();
    std::vector<Results> results(count_);
    for (int trial = 0; trial < count_; ++trial) {
      results[trial].output = output_->read(trial);
      for (Array* gradient : gradients_)
        results[trial].gradients.push_back(gradient ? gradient->read(trial) : Matrix{});
      for (Array* other : others_) results[trial].others.push_back(other->read(trial));
    }
    return results;
  }

  void product(const LaminaProduct* product) {
    for (int trial = 0; trial < count_; ++trial) {
      LaminaProduct one = *product;
      for (LaminaView* view : {&one.a, &one.b, &one.c})
        view->data = static_cast<S*>(view->data) + trial * view->trial_stride;
      cpu_product<S>(one, false);
    }
  }

 private:
  bool is_state(std::size_t argument) const {
    return subject_.is_general() && argument > 0 && !subject_.model->tensors[argument - 1].is_parameter;
  }

  std::int64_t row_stride(int width) const { return subject_.is_general() ? round_up(width + 1, padding) : width; }

  std::int64_t stride(std::size_t argument) const {
    if (argument == 0 || !subject_.is_general()) return row_stride(subject_.argument_width());
    return lay_out_tensors(*subject_.model, {.pads = true}).places[argument - 1].stride;
  }

  Array* add(const std::string& name, std::int64_t rows, std::int64_t columns, std::int64_t stride) {
    return &arrays_.emplace_back(name, static_cast<int>(arrays_.size()), count_, rows, columns, stride);
  }

  template <class Part> Array* filled(const Part& part, std::int64_t stride) {
    const Matrix& first = part(trials_.front());
    Array* array = add(first.name, first.rows(), first.columns, stride);
    for (int trial = 0; trial < count_; ++trial) array->write(trial, part(trials_[trial]).values);
    return array;
  }

  Array* like_argument(std::size_t argument, const std::string& prefix) {
    const Matrix& matrix = trials_.front().arguments[argument];
    return add(prefix + matrix.name, matrix.rows(), matrix.columns, stride(argument));
  }

  void finish(const char* pass, const std::vector<Array*>& written) {
    for (const Array& array : arrays_) array.expect_intact(pass);
    for (Array* array : written) {
      if (array == nullptr) continue;
      array->expect_written(pass);
      array->lock();
    }
  }

  static void expect_success(LaminaStatus status) {
    if (status != nullptr) throw RunError(fmt::format("It fails with: {}", status));
  }

  void call_formula(bool backward, int mode, Array* result, Array* slope) {
    for (int trial = 0; trial < count_; ++trial) {
      std::vector<const void*> arguments;
      std::vector<void*> gradients;
      for (Array* argument : arguments_) arguments.push_back(argument->data(trial));
      for (Array* gradient : gradients_) gradients.push_back(gradient ? gradient->data(trial) : nullptr);
      const LaminaFormulaCall call{LAMINA_SIZE_THROUGH(LaminaFormulaCall, gradients),
                                   call_.dtype,
                                   mode,
                                   subject_.argument_width(),
                                   subject_.shape.rows,
                                   arguments.data(),
                                   given_->data(trial),
                                   result ? result->data(trial) : nullptr,
                                   slope ? slope->data(trial) : nullptr,
                                   output_gradient_->data(trial),
                                   gradients.data()};
      const LaminaPlugin& abi = subject_.abi();
      const auto forward = subject_.is_activation ? abi.activate : abi.formula_forward;
      expect_success((backward ? abi.formula_backward : forward)(layer_.instance.get(), &call));
    }
    finish(backward ? "Backward" : "Forward", backward ? gradients_ : std::vector{result, slope});
  }

  void run_formula() {
    given_ = filled([](const Inputs& inputs) -> const Matrix& { return inputs.given; }, subject_.argument_width());
    given_->lock();
    const bool is_loss = layer_.plugin.is_loss();
    const auto [rows, width] = subject_.output_shape();
    const bool has_slope = call_.backward && subject_.abi().kind != LAMINA_KIND_ROW;
    Array* slope = has_slope ? add("the gradient of the input", rows, width, width) : nullptr;
    call_formula(false, call_.mode, output_, slope);
    if (!call_.backward) return;
    if (is_loss || subject_.is_activation) gradients_[0] = slope;
    // Nothing is differentiated on the way to a table's row.
    if (subject_.is_activation || !subject_.is_differentiable(0, 0)) return;
    if (is_loss) {
      others_ = {add("the prediction from the input", rows * layer_.parts(), width, width)};
      call_formula(false, LAMINA_MODE_PREDICT, others_.front(), nullptr);
      if (layer_.parts() == 1) return;
    }
    if (slope != nullptr) others_.push_back(slope);
    for (std::size_t i = 0; i < gradients_.size(); ++i) gradients_[i] = like_argument(i, "the gradient of ");
    call_formula(true, call_.mode, nullptr, nullptr);
    for (std::size_t i = 0; layer_.embedding && i < gradients_.size(); ++i) {
      if (!subject_.is_differentiable(i, 0)) gradients_[i] = nullptr;
    }
  }

  /// What both directions share.
  LaminaPass make_pass(const std::vector<std::uint64_t>& seeds) {
    static constexpr std::int64_t step = 3;
    LaminaPass pass{};
    pass.size = LAMINA_SIZE_THROUGH(LaminaPass, member_strides);
    pass.dtype = call_.dtype;
    pass.mode = call_.mode;
    pass.trials = count_;
    pass.rows = pass.total_rows = subject_.shape.rows;
    pass.input = arguments_[0]->view();
    pass.output = output_->view();
    if (const std::int64_t size = layer_.workspace + layer_.workspace_per_row * pass.rows) {
      pass.workspace = add("the workspace", 1, size, size)->view();
      pass.workspace.row_stride = 0;
    }
    pass.seeds = seeds.data();
    pass.step = &step;
    pass.context = this;
    pass.product = callback<&DirectRun::product>;
    pass.launch = [](void*, const LaminaLaunch*) { return "It launched a GPU kernel in a pass on the CPU."; };
    pass.sum_across_ranks = [](void*, LaminaView, std::int64_t) -> LaminaStatus { return nullptr; };
    return pass;
  }

  void run_general() {
    std::vector<std::uint64_t> seeds;
    for (const Inputs& inputs : trials_) seeds.push_back(inputs.seed);
    std::vector<LaminaView> tensors;
    std::vector<std::int64_t> member_strides;
    for (std::size_t i = 1; i < arguments_.size(); ++i) {
      tensors.push_back(arguments_[i]->view());
      member_strides.push_back(trials_.front().arguments[i].rows() / layer_.members * stride(i));
      if (is_state(i)) others_.push_back(arguments_[i]);
    }
    std::vector<LaminaView> gradients(tensors.size());
    LaminaPass pass = make_pass(seeds);
    pass.tensors = tensors.data();
    pass.member_strides = member_strides.data();
    pass.gradients = gradients.data();
    expect_success(subject_.abi().forward(layer_.instance.get(), &pass));
    finish("Forward", {output_});
    if (!call_.backward) return;

    for (std::size_t i = call_.input_gradient ? 0 : 1; i < gradients_.size(); ++i) {
      Array* gradient = like_argument(i, "the gradient of ");
      (i == 0 ? pass.input_gradient : gradients[i - 1]) = gradient->view();
      if (!is_state(i)) gradients_[i] = gradient;
    }
    pass.output_gradient = output_gradient_->view();
    // Training would pass null here. NaN shows the same mistake without a crash.
    const int widest = std::max(layer_.input_width, layer_.output_width);
    const LaminaView undeclared = add("an array that it did not ask for", pass.rows, widest, widest)->view();
    if (!layer_.has(LAMINA_TRAIT_BACKWARD_NEEDS_INPUT)) pass.input = undeclared;
    if (!layer_.has(LAMINA_TRAIT_BACKWARD_NEEDS_OUTPUT)) pass.output = undeclared;
    expect_success(subject_.abi().backward(layer_.instance.get(), &pass));
    finish("Backward", gradients_);
  }

  const Subject& subject_;
  const Layer& layer_;
  std::span<const Inputs> trials_;
  Call call_;
  int count_;
  std::deque<Array> arrays_;
  std::vector<Array*> arguments_;
  std::vector<Array*> gradients_;
  std::vector<Array*> others_;
  Array* output_ = nullptr;
  Array* output_gradient_ = nullptr;
  Array* given_ = nullptr;
};

}  // namespace

std::vector<const Matrix*> Results::all() const {
  std::vector<const Matrix*> matrices{&output};
  for (const Matrix& gradient : gradients) matrices.push_back(&gradient);
  for (const Matrix& other : others) matrices.push_back(&other);
  return matrices;
}

std::vector<Results> run_directly(const Subject& subject, std::span<const Inputs> trials, const Call& call) {
  if (call.dtype == LAMINA_FLOAT64) return DirectRun<double>(subject, trials, call).run();
  return DirectRun<float>(subject, trials, call).run();
}

Results run_directly(const Subject& subject, const Inputs& inputs, const Call& call) {
  return std::move(run_directly(subject, std::span(&inputs, 1), call).front());
}

}  // namespace lamina::conformance
