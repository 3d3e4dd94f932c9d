#include "cpu/batch.h"

#include <algorithm>

#include "base/parallel.h"
#include "cpu/product.h"
#include "cpu/sparse_product.h"
#include "engine/general_pass.h"
#include "model/callback.h"
#include "model/instance.h"

namespace lamina {
namespace {

template <class S> LaminaView buffer_view(const CpuBatch<S>& batch, int buffer) {
  return {batch.at(buffer), 0, buffer < 0 ? 0 : batch.plan.buffers[buffer].stride};
}

template <class S> LaminaView tensor_view(S* flat, const TensorPlace& place) {
  return {flat == nullptr ? nullptr : flat + place.offset, 0, place.stride};
}

template <class S> void gather(const CpuBatch<S>& batch) {
  const int input = batch.plan.stages.front().input;
  const std::int64_t rows = batch.rows(), parts = batch.row_parts(batch.model().input_width());
  const auto gather_part = [&](std::int64_t part) {
    for (auto row = rows * part / parts; row < rows * (part + 1) / parts; ++row)
      read_inputs(batch.samples, batch.indices[row], batch.at(input, row));
  };
  parts == 1 ? gather_part(0) : parallel_for(parts, gather_part);
}

template <class S> void run_product(const CpuBatch<S>& batch, const Stage& stage, bool backward) {
  if (stage.producer < 0 && has_sparse_inputs(batch.plan)) return run_sparse_product(batch, backward);
  const Layer& layer = batch.model().layers[stage.layer];
  const TensorPlace& place = batch.layout.places[layer.tensors[0]];
  const auto multiply = [&](const LaminaProduct& product) { cpu_product<S>(product, batch.plan.bf16_products); };
  const int in = layer.input_width;
  const int out = layer.output_width;
  // Where each member has its own matrix, each takes its own rows.
  const int rows = batch.rows() * stage.members / place.members;
  for (int member = 0; member < place.members; ++member) {
    const auto own_rows = [&](int buffer) -> LaminaView {
      const std::int64_t stride = batch.plan.buffers[buffer].stride;
      return {batch.at(buffer) + member * stride, 0, place.members * stride};
    };
    const auto own = [&](S* flat) { return tensor_view(flat + member * place.member_size(), place); };
    const LaminaView x = own_rows(stage.input);
    if (!backward) {
      const LaminaProduct forward{0, 0, 1, rows, out, in, x, own(batch.weights), own_rows(stage.output)};
      const bool is_lone_row = rows == 1 && batch.plan.rows == 1 && !batch.plan.training && !batch.plan.bf16_products;
      is_lone_row ? cpu_row_product<S>(forward) : multiply(forward);
      continue;
    }
    const LaminaView dy = own_rows(stage.output_gradients[0]);
    if (place.trains) multiply({0, 1, 0, out, in, rows, dy, x, own(batch.gradients)});
    if (stage.input_gradient >= 0)
      multiply({0, 0, 0, rows, in, out, dy, own(batch.weights), own_rows(stage.input_gradient)});
  }
}

template <class S> void run_copy(const CpuBatch<S>& batch, const Stage& stage, bool backward) {
  for (const Copy& copy : stage.copies) {
    if (backward && copy.gradient < 0) continue;
    S* part = batch.at(backward ? copy.gradient : copy.buffer) + copy.first;
    S* whole = batch.at(backward ? stage.output_gradients[0] : stage.output) + copy.first_output;
    for (int row = 0; row < batch.rows() * stage.members; ++row) {
      backward ? std::copy_n(whole, copy.count, part) : std::copy_n(part, copy.count, whole);
      part += batch.plan.buffers[copy.buffer].stride;
      whole += stage.width;
    }
  }
}

template <class S> struct HostCalls {
  const CpuBatch<S>& batch;

  void product(const LaminaProduct* call) { cpu_product<S>(*call, batch.plan.bf16_products); }
  void sum(LaminaView values, std::int64_t count) {
    if (batch.share != nullptr) batch.share->sum(std::span(static_cast<S*>(values.data), count));
  }
  void launch(const LaminaLaunch* /*call*/) { throw RunError("It launched a GPU kernel in a pass on the CPU."); }
};

template <class S> void run_general(const CpuBatch<S>& batch, const Stage& stage, bool backward) {
  HostCalls<S> calls{batch};
  LaminaPass pass{};
  pass.trials = 1;
  pass.rows = batch.rows();
  pass.total_rows = batch.share != nullptr ? batch.share->total : batch.rows();
  pass.first_row = batch.first_batch_row();
  pass.seeds = &batch.trial.seed;
  pass.step = &batch.step;
  pass.context = &calls;
  pass.product = callback<&HostCalls<S>::product>;
  pass.launch = callback<&HostCalls<S>::launch>;
  pass.sum_across_ranks = callback<&HostCalls<S>::sum>;
  const GeneralViews views{[&](int buffer) { return buffer_view(batch, buffer); },
                           [&](int tensor) { return tensor_view(batch.weights, batch.layout.places[tensor]); },
                           [&](int tensor) { return tensor_view(batch.gradients, batch.layout.places[tensor]); }};
  run_general_pass(batch.model(), batch.plan, batch.layout, stage, backward, views, pass);
}

template <class S> std::vector<S> column_of_losses(const CpuBatch<S>& batch, int head) {
  std::vector<S> own(batch.rows());
  for (std::size_t row = 0; row < own.size(); ++row) own[row] = batch.losses[row * batch.model().heads.size() + head];
  return own;
}

template <class S> void report(const CpuBatch<S>& batch, const Stage& stage, bool backward) {
  if (stage.layer < 0 && stage.links.empty()) return;
  const Layer& layer = layer_at(batch.model(), stage.layer >= 0 ? stage.layer : stage.links.back().layer);
  const auto show = [&](int buffer, const char* what) {
    if (buffer >= 0) (*batch.watch)({batch.at(buffer), batch.at(buffer, batch.rows())}, what + layer.label());
  };
  if (stage.has_loss()) (*batch.watch)(column_of_losses(batch, stage.head), layer.label());
  if (!backward && !stage.has_loss()) return show(stage.output, "the output of ");
  for (const int tensor : layer.tensors) {
    const TensorPlace& place = batch.layout.places[tensor];
    if (place.trains)
      (*batch.watch)({batch.gradients + place.offset, batch.gradients + place.offset + place.size},
                     "the gradient of " + layer.label());
  }
  show(stage.input_gradient, "the gradient of ");
}

template <class S> void run_stage(const CpuBatch<S>& batch, const Stage& stage, bool backward) {
  if (stage.kind == Stage::Kind::product) run_product(batch, stage, backward);
  if (stage.kind == Stage::Kind::general) run_general(batch, stage, backward);
  if (stage.kind == Stage::Kind::embedding) run_embedding(batch, stage, backward);
  if (stage.kind == Stage::Kind::copy) run_copy(batch, stage, backward);
  if (stage.kind == Stage::Kind::chain) run_chain(batch, stage, backward);
  if (batch.watch != nullptr) report(batch, stage, backward);
}

}  // namespace

template <class S> void run_passes(const CpuBatch<S>& batch, int first, int last) {
  for (int pass = first; pass < last; ++pass) {
    if (pass == 0 && !has_sparse_inputs(batch.plan)) gather(batch);
    const Stage& stage = stage_of_pass(batch.plan, pass);
    const bool backward = pass >= std::ssize(batch.plan.stages);
    if (!backward || (stage.runs_backward && !stage.has_loss())) run_stage(batch, stage, backward);
  }
}

template void run_passes(const CpuBatch<float>&, int, int);
template void run_passes(const CpuBatch<double>&, int, int);

}  // namespace lamina
