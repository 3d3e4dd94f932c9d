#include "cpu/sparse_product.h"

#include <algorithm>

#include "base/parallel.h"
#include "base/sparse_samples.h"
#include "cpu/product.h"

namespace lamina {
namespace {

/// A batch's inputs as the usual row plus a few differences, so that a product is that of the one row plus theirs.
template <class S> struct Differences {
  Differences(const SparseInputs& inputs, std::span<const int> samples) {
    const std::vector<double>& all = *inputs.usual;
    if (!inputs.is_usually_zero) usual.assign(all.begin(), all.end());
    for (const int sample : samples) {
      for (std::int64_t i = inputs.starts[sample]; i < inputs.starts[sample + 1]; ++i)
        cells.push_back({inputs.places[i], static_cast<S>(inputs.values[i] - all[inputs.places[i]])});
      ends.push_back(cells.size());
    }
  }

  struct Cell {
    std::int32_t place;
    S value;
  };

  std::span<const Cell> of(int row) const {
    return {cells.data() + (row == 0 ? 0 : ends[row - 1]), cells.data() + ends[row]};
  }

  /// Empty where it is all 0.
  std::vector<S> usual;
  std::vector<Cell> cells;
  std::vector<std::size_t> ends;
};

template <class S> void forward_unit(const CpuBatch<S>& batch, Differences<S>& x, S* weights, std::int64_t unit) {
  const int output = batch.plan.stages.front().output;
  S of_usual = 0;
  if (!x.usual.empty())
    cpu_row_product<S>(
        {0, 0, 1, 1, 1, std::ssize(x.usual), {x.usual.data(), 0, 0}, {weights, 0, 0}, {&of_usual, 0, 0}});
  for (int row = 0; row < batch.rows(); ++row) {
    S sum = 0;
    for (const auto& [place, value] : x.of(row)) sum += value * weights[place];
    batch.at(output, row)[unit] = of_usual + sum;
  }
}

template <class S>
void backward_unit(const CpuBatch<S>& batch, const Differences<S>& x, std::span<S> gradients, std::int64_t unit) {
  const int output_gradient = batch.plan.stages.front().output_gradients[0];
  S total = 0;
  for (int row = 0; row < batch.rows(); ++row) total += batch.at(output_gradient, row)[unit];
  if (x.usual.empty()) std::ranges::fill(gradients, 0);
  std::ranges::transform(x.usual, gradients.begin(), [total](S usual) { return total * usual; });
  for (int row = 0; row < batch.rows(); ++row) {
    const S slope = batch.at(output_gradient, row)[unit];
    for (const auto& [place, value] : x.of(row)) gradients[place] += slope * value;
  }
}

}  // namespace

void leave_inputs_sparse(Plan& plan, const Samples& samples) {
  if (sparse_inputs_of(samples) == nullptr && held_sparsely(samples) == nullptr) return;
  // Rounding each input to bf16 is not the same as rounding the usual value and the difference.
  if (!plan.is_product(0) || plan.rereads_input() || plan.bf16_products) return;
  // The input is the first buffer.
  const std::int64_t room = plan.buffers[1].offset;
  for (Buffer& buffer : std::span(plan.buffers).subspan(1)) buffer.offset -= room;
  plan.arena_bytes -= room;
  plan.buffers.front().stride = 0;
}

template <class S> void run_sparse_product(const CpuBatch<S>& batch, bool backward) {
  const Layer& layer = batch.model().layers[batch.plan.stages.front().layer];
  const TensorPlace& place = batch.layout.places[layer.tensors[0]];
  Differences<S> x(*sparse_inputs_of(batch.samples), batch.indices);
  // A unit's weights lie together, so they stay in the cache while the rows pick among them.
  parallel_for(place.rows, [&](std::int64_t unit) {
    const std::int64_t first = place.row_offset(unit);
    if (!backward) return forward_unit(batch, x, batch.weights + first, unit);
    if (place.trains) backward_unit(batch, x, std::span(batch.gradients + first, place.columns), unit);
  });
}

template void run_sparse_product(const CpuBatch<float>&, bool);
template void run_sparse_product(const CpuBatch<double>&, bool);

}  // namespace lamina
