// A chain on the CPU: its formulas' compiled loops, one after another on a few rows that stay in the cache.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/parallel.h"
#include "cpu/batch.h"
#include "cpu/noise.h"
#include "cpu/scratch.h"
#include "cpu/simd.h"
#include "engine/portable/streams.h"
#include "model/instance.h"

namespace lamina {
namespace {

constexpr int tile_values = 2048;

template <class S, class Op>
LAMINA_VECTORISED void combine_values(const S* a, const S* b, std::int64_t count, S* result, Op op) {
  for (std::int64_t i = 0; i < count; ++i) result[i] = op(a[i], b[i]);
}

/// A row of a tile, and its member's row of a tensor.
struct MemberRows {
  int rows;
  int width;
  int members;
  std::int64_t stride;
};

template <class S> LAMINA_VECTORISED void add_bias(MemberRows shape, const S* x, const S* bias, S* __restrict y) {
  for (int row = 0, member = 0; row < shape.rows; ++row, x += shape.width, y += shape.width) {
    for (int i = 0; i < shape.width; ++i) y[i] = x[i] + bias[member * shape.stride + i];
    if (++member == shape.members) member = 0;
  }
}

template <class S> LAMINA_VECTORISED void add_rows(MemberRows shape, const S* x, S* __restrict sums) {
  for (int row = 0, member = 0; row < shape.rows; ++row, x += shape.width) {
    for (int i = 0; i < shape.width; ++i) sums[member * shape.stride + i] += x[i];
    if (++member == shape.members) member = 0;
  }
}

template <class S> struct ChainScratch : Scratch<S> {
  /// What each link's forward read, for its backward.
  struct Inputs {
    std::vector<const void*> arguments;
    const S* given = nullptr;
  };
  std::vector<Inputs> inputs;
  std::vector<void*> gradients;
};

template <class S, class Visit> void for_each_tensor(const CpuBatch<S>& batch, const Stage& stage, const Visit& visit) {
  if (stage.bias >= 0) visit(batch.layout.places[stage.bias]);
  for (const Link& link : stage.links) {
    for (const int tensor : layer_at(batch.model(), link.layer).tensors) visit(batch.layout.places[tensor]);
  }
}

/// A chain on some rows of the batch. Its own rows are those of every member, so there may be more of them.
template <class S> class TileRun {
 public:
  /// `sums` gathers the chain's parameter gradients. It stands for the flat gradients from `sums_offset` on.
  TileRun(const CpuBatch<S>& batch, const Stage& stage, ChainScratch<S>& scratch, int first_row, int rows, S* sums,
          std::int64_t sums_offset, bool is_first)
      : batch_(batch),
        stage_(stage),
        scratch_(scratch),
        is_first_(is_first),
        first_row_(first_row),
        members_(stage.members),
        rows_(rows * members_),
        width_(stage.width),
        count_(std::int64_t{rows_} * width_),
        sums_(sums),
        sums_offset_(sums_offset),
        layers_(static_cast<int>(stage.links.size()) - (stage.has_loss() ? 1 : 0)) {
    scratch.reset();
    if (scratch.inputs.size() < stage.links.size()) scratch.inputs.resize(stage.links.size());
  }

  void forward() {
    if (stage_.has_loss()) return loss();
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
    if (layers_ > 0) run_layers(nullptr, nullptr);
    finish(back_through(layers_, dy));
  }

 private:
  S* at(int buffer) const { return batch_.at(buffer, first_row_); }
  S* take() { return scratch_.take(count_); }
  const Layer& layer(int link) const { return layer_at(batch_.model(), stage_.links[link].layer); }

  template <class Op> S* combine(const S* a, const S* b, S* result, Op op) const {
    combine_values(a, b, count_, result, op);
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

  /// `width_` columns of a buffer from `first` on, with its rows repeated if it has none for the members.
  const S* columns_of(int buffer, int first) {
    const Buffer& source = batch_.plan.buffers[buffer];
    const S* values = at(buffer) + first;
    if (source.width == width_ && source.members == members_) return values;
    const int repeats = members_ / source.members;
    return fill([&](int row, int column) { return values[row / repeats * source.stride + column]; });
  }

  /// One part of the chain's input, with its bias.
  const S* input_part(int part) {
    const S* x = columns_of(stage_.input, part * width_);
    if (stage_.bias < 0) return x;
    const TensorPlace& place = batch_.layout.places[stage_.bias];
    const S* bias = batch_.weights + place.offset + part * width_;
    S* y = take();
    add_bias({rows_, width_, place.members, place.stride}, x, bias, y);
    return y;
  }

  const S* operand_values(const Operand& operand, int buffer) {
    if (operand.kind == Operand::Kind::layer_output) return at(buffer);
    if (operand.kind == Operand::Kind::model_input) return columns_of(buffer, operand.index);
    if (operand.kind == Operand::Kind::part) return input_part(operand.index);
    // The others are the same for every tile, and each tile takes the scratch memory in the same order.
    if (!is_first_) return take();
    if (operand.kind == Operand::Kind::constant)
      return fill([&](int, int column) { return S(operand.values[column]); });
    const TensorPlace& place = batch_.layout.places[operand.index];
    const S* values = batch_.weights + place.offset;
    if (operand.is_statistic() && buffer >= 0) values = batch_.at(buffer) + statistic_row(operand) * width_;
    if (place.columns < width_) return fill([&](int, int) { return values[0]; });
    return fill([values, members = place.members, width = width_](int row, int column) {
      return values[row % members * width + column];
    });
  }

  const S* noise(int link) {
    if (!batch_.plan.training || !layer(link).has(LAMINA_TRAIT_UNIFORM_NOISE | LAMINA_TRAIT_NORMAL_NOISE))
      return nullptr;
    S* values = take();
    const Random random{batch_.trial.seed, batch_.step, noise_stream(stage_.links[link].layer)};
    fill_noise(random, layer(link).has(LAMINA_TRAIT_NORMAL_NOISE), (batch_.first_batch_row() + first_row_) * members_,
               rows_, width_, values);
    return values;
  }

  const Head& head() const { return batch_.model().heads[stage_.head]; }

  /// Whether this row of the batch has the head's targets.
  bool has_targets(int row) const {
    return !batch_.model().has_listed_losses() ||
           !std::isnan(first_target(head(), batch_.samples, batch_.indices[first_row_ + row]));
  }

  const S* targets() {
    const Samples& samples = batch_.samples;
    const int* indices = &batch_.indices[first_row_];
    const int first_class = head().first_class();
    if (!samples.labels.empty())
      return fill(
          [&](int row, int column) { return S(samples.labels[indices[row / members_]] == first_class + column); });
    const int stored = samples.targets.width;
    S* values = scratch_.take(std::int64_t{rows_} * stored);
    for (int row = 0; row < rows_; ++row)
      read_segment(samples.targets, indices[row / members_], values + std::int64_t{row} * stored);
    const TargetShape& shape = head().target;
    const S* own = values + shape.first;
    if (shape.classes > 0)
      return fill([&](int row, int column) { return S(own[row * stored] == S(first_class + column)); });
    if (stored == width_ && !batch_.model().has_listed_losses()) return values;
    // A row without targets counts for nothing, but must not bring a NaN into the sums.
    return fill([&, repeats = width_ / shape.targets](int row, int column) {
      const S value = own[row * stored + column / repeats];
      return std::isnan(value) ? S(1) : value;
    });
  }

  LaminaFormulaCall call_for(int link) const {
    LaminaFormulaCall call = formula_call(batch_, rows_, width_);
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

  /// The bias and every link but the loss. The last link writes to `output`, and without one only gets its arguments.
  const S* run_layers(S* output, S* slope) {
    const S* x = input_part(0);
    for (int link = 0; link < layers_; ++link) {
      bind(link, x, noise(link));
      S* y = link == layers_ - 1 ? output : take();
      if (y == nullptr) break;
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
    // With several outputs the loss has a backward like any formula, and `dy` is the gradient of its elements.
    const bool has_backward = layer(layers_).parts() > 1;
    S* dy = !stage_.runs_backward ? nullptr : has_backward ? fill([](int, int) { return S(1); }) : take();
    if (batch_.samples.has_targets()) {
      S* elements = take();
      run_formula(layers_, call_for(layers_), elements, has_backward ? nullptr : dy);
      weigh(elements, dy);
    }
    if (dy != nullptr) finish(back_through(has_backward ? layers_ + 1 : layers_, dy));
    if (!batch_.plan.training && head().first_output >= 0) predict();
  }

  void predict() {
    LaminaFormulaCall call = call_for(layers_);
    call.mode = LAMINA_MODE_PREDICT;
    const int outputs = layer(layers_).parts();
    const std::int64_t stride = batch_.plan.buffers[stage_.output].stride;
    if (members_ == 1 && stride == width_) return run_formula(layers_, call, at(stage_.output), nullptr);
    S* predictions = scratch_.take(outputs * count_);
    run_formula(layers_, call, predictions, nullptr);
    for (int output = 0; output < outputs; ++output) {
      S* means = take();
      add_up_members(predictions + output * count_, S(1) / S(members_), means);
      S* each_target = at(stage_.output) + head().first_output + output;
      for (int row = 0; row < rows_ / members_; ++row, each_target += stride) {
        for (std::int64_t i = 0; i < width_; ++i) each_target[i * outputs] = *means++;
      }
    }
  }

  /// Gives each row of the batch the sum of its members' rows, times `factor`.
  void add_up_members(const S* values, S factor, S* sums) const {
    std::fill_n(sums, count_ / members_, S(0));
    for (int row = 0; row < rows_; ++row, values += width_) {
      S* __restrict sum = sums + std::int64_t{row / members_} * width_;
      for (int column = 0; column < width_; ++column) sum[column] += factor * values[column];
    }
  }

  /// Records each row's loss, and turns the slopes into the gradient of the batch's mean loss.
  void weigh(const S* elements, S* dy) const {
    const double per_element = head().element_weight() * head().weight;
    const std::vector<double>& weights = batch_.samples.weights;
    const int length = members_ * width_;
    for (int row = 0; row < rows_ / members_; ++row, elements += length) {
      S& loss = batch_.losses[(first_row_ + row) * batch_.model().heads.size() + stage_.head];
      const bool counts = has_targets(row);
      loss = counts ? std::accumulate(elements, elements + length, S(0)) * S(per_element) : 0;
      if (dy == nullptr) continue;
      if (!counts) std::fill_n(dy + row * length, length, S(0));
      const S scale = S(per_element * batch_.loss_scales[stage_.head] *
                        (weights.empty() ? 1 : weights[batch_.indices[first_row_ + row]]));
      for (int column = 0; column < length; ++column) dy[row * length + column] *= scale;
    }
  }

  const S* back_through(int links, const S* dy) {
    for (int link = links - 1; link >= 0; --link) {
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
        const Operand& operand = operands[i];
        const S* gradient = static_cast<S*>(gradients[i + 1]);
        const bool is_trained = operand.kind == Operand::Kind::parameter && batch_.layout.places[operand.index].trains;
        if (is_trained || (operand.is_statistic() && stage_.statistics >= 0)) add_to_sums(operand.index, gradient);
        if (operand.kind == Operand::Kind::part) finish(gradient, operand.index);
      }
      dy = static_cast<S*>(gradients[0]);
    }
    return dy;
  }

  void add_to_sums(int tensor, const S* gradient, int first_column = 0) const {
    const TensorPlace& place = batch_.layout.places[tensor];
    S* first = sums_ + (place.offset - sums_offset_) + first_column;
    if (place.size == 1) {
      *first += std::accumulate(gradient, gradient + count_, S(0));
      return;
    }
    add_rows({rows_, width_, place.members, place.stride}, gradient, first);
  }

  /// Passes on the gradient of one part of the input.
  void finish(const S* dx, int part = 0) const {
    if (stage_.bias >= 0 && stage_.statistics < 0) add_to_sums(stage_.bias, dx, part * width_);
    S* target = at(stage_.input_gradient);
    if (target == nullptr || target == dx) return;
    const Buffer& buffer = batch_.plan.buffers[stage_.input_gradient];
    if (buffer.members < members_) return add_up_members(dx, 1, target);
    if (buffer.width == width_) return void(std::copy_n(dx, count_, target));
    for (std::int64_t row = 0; row < rows_; ++row)
      std::copy_n(dx + row * width_, width_, target + row * buffer.stride + part * width_);
  }

  const CpuBatch<S>& batch_;
  const Stage& stage_;
  ChainScratch<S>& scratch_;
  bool is_first_;
  int first_row_;
  int members_;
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
  thread_local ChainScratch<S> scratch;
  const int tile_rows = std::max(1, tile_values / stage.width / stage.members);
  for (int row = first; row < last; row += tile_rows) {
    TileRun<S> tile(batch, stage, scratch, row, std::min(tile_rows, last - row), sums, sums_offset, row == first);
    backward ? tile.backward() : tile.forward();
  }
}

template <class S> void run_in_parts(const CpuBatch<S>& batch, const Stage& stage, bool backward) {
  // A chain's tensors lie side by side, so each thread sums into its own copy of that stretch.
  std::int64_t begin = 0;
  std::int64_t end = 0;
  if (backward || (stage.has_loss() && stage.runs_backward)) {
    for_each_tensor(batch, stage, [&](const TensorPlace& place) {
      if (end == 0) begin = place.offset;
      end = place.offset + place.size;
    });
    std::fill(batch.gradients + begin, batch.gradients + end, S(0));
  }
  // A loss has few columns, and much to do for each.
  const int cost = stage.has_loss() ? 8 : 1;
  const std::int64_t parts = batch.row_parts(std::int64_t{stage.members} * stage.width * cost);
  if (parts == 1) return run_rows(batch, stage, backward, 0, batch.rows(), batch.gradients, 0);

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

}  // namespace

template <class S> void run_chain(const CpuBatch<S>& batch, const Stage& stage, bool backward) {
  if (stage.statistics >= 0 && !backward) take_statistics(batch, stage);
  run_in_parts(batch, stage, backward);
  if (stage.statistics >= 0 && backward) back_through_statistics(batch, stage);
}

template void run_chain(const CpuBatch<float>&, const Stage&, bool);
template void run_chain(const CpuBatch<double>&, const Stage&, bool);

}  // namespace lamina
