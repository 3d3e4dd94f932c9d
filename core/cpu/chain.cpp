// A chain on the CPU: its formulas' compiled loops, one after another on a few rows that stay in the cache.

#include <algorithm>
#include <numeric>

#include "base/parallel.h"
#include "cpu/batch.h"
#include "cpu/noise.h"
#include "engine/portable/streams.h"
#include "model/instance.h"

namespace lamina {
namespace {

constexpr int tile_values = 2048;
constexpr int min_thread_values = 8192;

/// Memory for one tile's values, which a thread keeps from call to call.
template <class S> class Scratch {
 public:
  void reset() { used_ = 0; }

  S* take(std::int64_t count) {
    if (used_ == blocks_.size()) blocks_.emplace_back();
    std::vector<S>& block = blocks_[used_++];
    if (std::ssize(block) < count) block.resize(count);
    return block.data();
  }

  /// What each link's forward read, for its backward.
  struct Inputs {
    std::vector<const void*> arguments;
    const S* given = nullptr;
  };
  std::vector<Inputs> inputs;
  std::vector<void*> gradients;

 private:
  std::vector<std::vector<S>> blocks_;
  std::size_t used_ = 0;
};

/// Calls `visit` with each trained tensor of the chain.
template <class S, class Visit>
void for_each_trained(const CpuBatch<S>& batch, const Stage& stage, const Visit& visit) {
  const auto offer = [&](int tensor) {
    if (batch.layout.places[tensor].trains) visit(batch.layout.places[tensor]);
  };
  if (stage.bias >= 0) offer(stage.bias);
  for (const Link& link : stage.links) {
    for (const int tensor : layer_at(batch.model(), link.layer).tensors) offer(tensor);
  }
}

template <class S> class TileRun {
 public:
  /// `sums` gathers the chain's parameter gradients. It stands for the flat gradients from `sums_offset` on.
  TileRun(const CpuBatch<S>& batch, const Stage& stage, Scratch<S>& scratch, int first_row, int rows, S* sums,
          std::int64_t sums_offset)
      : batch_(batch),
        stage_(stage),
        scratch_(scratch),
        first_row_(first_row),
        rows_(rows),
        width_(batch.plan.buffers[stage.input].width),
        count_(std::int64_t{rows} * width_),
        sums_(sums),
        sums_offset_(sums_offset),
        layers_(static_cast<int>(stage.links.size()) - (stage.has_loss ? 1 : 0)) {
    scratch.reset();
    if (scratch.inputs.size() < stage.links.size()) scratch.inputs.resize(stage.links.size());
  }

  void forward() {
    if (stage_.has_loss) return loss();
    S* output = at(stage_.output);
    const S* y = run_layers(output, at(stage_.slope));
    if (y != output) std::copy_n(y, count_, output);
  }

  void backward() {
    const S* dy = at(stage_.output_gradients[0]);
    for (std::size_t i = 1; i < stage_.output_gradients.size(); ++i) {
      dy = combine(dy, at(stage_.output_gradients[i]), take(), std::plus<>());
    }
    if (stage_.slope >= 0) return finish(combine(dy, at(stage_.slope), at(stage_.input_gradient), std::multiplies<>()));
    if (layers_ > 0) run_layers(take(), nullptr);
    finish(back_through_layers(dy));
  }

 private:
  S* at(int buffer) const { return batch_.at(buffer, first_row_); }
  S* take() { return scratch_.take(count_); }
  const Layer& layer(int link) const { return layer_at(batch_.model(), stage_.links[link].layer); }

  template <class Op> S* combine(const S* a, const S* b, S* result, Op op) const {
    std::transform(a, a + count_, b, result, op);
    return result;
  }

  template <class Element> S* fill(Element element) {
    S* values = take();
    for (int row = 0; row < rows_; ++row) {
      S* __restrict line = values + std::int64_t{row} * width_;
      for (int column = 0; column < width_; ++column) line[column] = element(row, column);
    }
    return values;
  }

  const S* operand_values(const Operand& operand, int buffer) {
    if (operand.kind == Operand::Kind::block_input) return at(buffer);
    if (operand.kind == Operand::Kind::constant)
      return fill([&](int, int column) { return S(operand.values[column]); });
    if (operand.kind == Operand::Kind::model_input) {
      return fill([&](int row, int column) { return batch_.at(buffer, first_row_ + row)[operand.index + column]; });
    }
    const TensorPlace& place = batch_.layout.places[operand.index];
    const S* values = batch_.weights + place.offset;
    if (place.columns == 1) return fill([&](int, int) { return values[0]; });
    return fill([&](int, int column) { return values[column]; });
  }

  const S* noise(int link) {
    if (!batch_.plan.training || !layer(link).has(LAMINA_TRAIT_UNIFORM_NOISE | LAMINA_TRAIT_NORMAL_NOISE))
      return nullptr;
    S* values = take();
    const Random random{batch_.trial.seed, batch_.step, noise_stream(stage_.links[link].layer)};
    fill_noise(random, layer(link).has(LAMINA_TRAIT_NORMAL_NOISE), batch_.first_batch_row() + first_row_, rows_, width_,
               values);
    return values;
  }

  const S* targets() {
    const Samples& samples = batch_.samples;
    const int* indices = &batch_.indices[first_row_];
    if (!samples.labels.empty()) {
      const int first = first_class(batch_.model());
      return fill([&](int row, int column) { return S(samples.labels[indices[row]] == first + column); });
    }
    S* values = take();
    const int stored = samples.targets.width;
    for (int row = 0; row < rows_; ++row)
      read_segment(samples.targets, indices[row], values + std::int64_t{row} * stored);
    if (stored == width_) return values;
    return fill([&](int row, int column) { return values[row * stored + column / (width_ / stored)]; });
  }

  LaminaFormulaCall call_for(int link) const {
    LaminaFormulaCall call{};
    call.size = LAMINA_SIZE_THROUGH(LaminaFormulaCall, gradients);
    call.dtype = sizeof(S) == sizeof(double) ? LAMINA_FLOAT64 : LAMINA_FLOAT32;
    call.mode = batch_.plan.training ? LAMINA_MODE_TRAINING : LAMINA_MODE_INFERENCE;
    call.width = width_;
    call.rows = rows_;
    call.arguments = scratch_.inputs[link].arguments.data();
    call.given = scratch_.inputs[link].given;
    return call;
  }

  void bind(int link, const S* x, const S* given) {
    auto& inputs = scratch_.inputs[link];
    inputs.given = given;
    inputs.arguments.assign(1, x);
    const std::vector<Operand>& operands = layer(link).operands;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      inputs.arguments.push_back(operand_values(operands[i], stage_.links[link].operand_buffers[i]));
    }
  }

  void run_formula(int link, LaminaFormulaCall call, S* result, S* slope) const {
    call.result = result;
    call.slope = slope;
    expect_success(layer(link), layer(link).plugin.abi->formula_forward(layer(link).instance.get(), &call));
  }

  /// The bias and every link but the loss. The last link writes to `output`.
  const S* run_layers(S* output, S* slope) {
    const S* x = at(stage_.input);
    if (stage_.bias >= 0) {
      const S* bias = batch_.weights + batch_.layout.places[stage_.bias].offset;
      x = fill([x, bias, width = width_](int row, int column) { return x[row * width + column] + bias[column]; });
    }
    for (int link = 0; link < layers_; ++link) {
      bind(link, x, noise(link));
      S* y = link == layers_ - 1 ? output : take();
      S* own_slope = slope == nullptr || link == 0 ? slope : take();
      run_formula(link, call_for(link), y, own_slope);
      if (own_slope != slope) combine(slope, own_slope, slope, std::multiplies<>());
      x = y;
    }
    return x;
  }

  void loss() {
    const S* y = run_layers(take(), nullptr);
    bind(layers_, y, batch_.samples.has_targets() ? targets() : nullptr);
    LaminaFormulaCall call = call_for(layers_);
    S* dy = stage_.runs_backward ? take() : nullptr;
    if (batch_.samples.has_targets()) {
      S* elements = take();
      run_formula(layers_, call, elements, dy);
      weigh(elements, dy);
    }
    if (dy != nullptr) finish(back_through_layers(dy));
    call.mode = LAMINA_MODE_PREDICT;
    if (!batch_.plan.training) run_formula(layers_, call, at(stage_.output), nullptr);
  }

  /// Records each row's loss, and turns the slopes into the gradient of the batch's mean loss.
  void weigh(const S* elements, S* dy) const {
    const double per_element = element_weight(batch_.model());
    const std::vector<double>& weights = batch_.samples.weights;
    for (int row = 0; row < rows_; ++row, elements += width_) {
      batch_.losses[first_row_ + row] = std::accumulate(elements, elements + width_, S(0)) * S(per_element);
      if (dy == nullptr) continue;
      const S scale =
          S(per_element * batch_.loss_scale * (weights.empty() ? 1 : weights[batch_.indices[first_row_ + row]]));
      for (int column = 0; column < width_; ++column) dy[row * width_ + column] *= scale;
    }
  }

  const S* back_through_layers(const S* dy) {
    for (int link = layers_ - 1; link >= 0; --link) {
      const std::vector<Operand>& operands = layer(link).operands;
      std::vector<void*>& gradients = scratch_.gradients;
      gradients.assign(1, take());
      for (const int buffer : stage_.links[link].operand_gradients)
        gradients.push_back(buffer >= 0 ? at(buffer) : take());
      LaminaFormulaCall call = call_for(link);
      call.result_gradient = dy;
      call.gradients = gradients.data();
      expect_success(layer(link), layer(link).plugin.abi->formula_backward(layer(link).instance.get(), &call));
      for (std::size_t i = 0; i < operands.size(); ++i) {
        if (operands[i].kind == Operand::Kind::parameter)
          add_to_sums(operands[i].index, static_cast<S*>(gradients[i + 1]));
      }
      dy = static_cast<S*>(gradients[0]);
    }
    return dy;
  }

  void add_to_sums(int tensor, const S* gradient) const {
    const TensorPlace& place = batch_.layout.places[tensor];
    if (!place.trains) return;
    S* __restrict sums = sums_ + (place.offset - sums_offset_);
    if (place.columns == 1) {
      sums[0] += std::accumulate(gradient, gradient + count_, S(0));
      return;
    }
    for (int row = 0; row < rows_; ++row, gradient += width_) {
      for (int column = 0; column < width_; ++column) sums[column] += gradient[column];
    }
  }

  void finish(const S* dx) const {
    if (stage_.bias >= 0) add_to_sums(stage_.bias, dx);
    S* target = at(stage_.input_gradient);
    if (target != nullptr && target != dx) std::copy_n(dx, count_, target);
  }

  const CpuBatch<S>& batch_;
  const Stage& stage_;
  Scratch<S>& scratch_;
  int first_row_;
  int rows_;
  int width_;
  std::int64_t count_;
  S* sums_;
  std::int64_t sums_offset_;
  int layers_;
};

template <class S>
void run_rows(const CpuBatch<S>& batch, const Stage& stage, bool backward, int first, int last, S* sums,
              std::int64_t sums_offset) {
  thread_local Scratch<S> scratch;
  const int tile_rows = std::max(1, tile_values / batch.plan.buffers[stage.input].width);
  for (int row = first; row < last; row += tile_rows) {
    TileRun<S> tile(batch, stage, scratch, row, std::min(tile_rows, last - row), sums, sums_offset);
    backward ? tile.backward() : tile.forward();
  }
}

}  // namespace

template <class S> void run_chain(const CpuBatch<S>& batch, const Stage& stage, bool backward) {
  // A chain's tensors lie side by side, so each thread sums into its own copy of that stretch.
  std::int64_t begin = 0;
  std::int64_t end = 0;
  if (backward || (stage.has_loss && stage.runs_backward)) {
    for_each_trained(batch, stage, [&](const TensorPlace& place) {
      if (end == 0) begin = place.offset;
      end = place.offset + place.size;
    });
    std::fill(batch.gradients + begin, batch.gradients + end, S(0));
  }
  const std::int64_t values = std::int64_t{batch.rows()} * batch.plan.buffers[stage.input].width;
  const std::int64_t parts = std::min<std::int64_t>({values / min_thread_values, batch.rows(), thread_count()});
  if (parts <= 1) return run_rows(batch, stage, backward, 0, batch.rows(), batch.gradients, 0);

  std::vector<std::vector<S>> sums(parts);
  parallel_for(parts, [&](std::int64_t part) {
    sums[part].resize(end - begin);
    const auto row = [&](std::int64_t edge) { return static_cast<int>(batch.rows() * edge / parts); };
    run_rows(batch, stage, backward, row(part), row(part + 1), sums[part].data(), begin);
  });
  for (const std::vector<S>& part : sums) {
    for (std::int64_t i = 0; i < end - begin; ++i) batch.gradients[begin + i] += part[i];
  }
}

template void run_chain(const CpuBatch<float>&, const Stage&, bool);
template void run_chain(const CpuBatch<double>&, const Stage&, bool);

}  // namespace lamina
