#include "cuda/codegen/head.h"

#include <algorithm>

#include "cuda/codegen/chain.h"

namespace lamina {
namespace {

constexpr int height = 16;
constexpr int max_outputs = 64;

/// The places in a block's shared memory.
struct HeadMemory {
  int bytes = 0;
  Place weights, x, parts, sums, dy;

  explicit HeadMemory(const Plan& plan) {
    const int inputs = plan.buffers[plan.stages[plan.stages.back().producer].input].stride;
    const int outputs = plan.buffers[plan.stages.back().input].stride;
    weights = take(Element::bf16, outputs, inputs);
    x = take(Element::bf16, height, inputs);
    parts = take(Element::f32, block_warps * height, outputs);
    sums = take(Element::f32, height, outputs);
    dy = take(Element::bf16, height, outputs);
  }

  Place take(Element element, int rows, int columns) {
    // The gap starts neighbouring rows in different banks.
    const int stride = columns + 8;
    const int offset = bytes;
    bytes += rows * stride * size_of(element);
    return {Place::Kind::shared, element, offset, stride};
  }
};

}  // namespace

bool fits_head(const Model& model, const Plan& plan, const GpuTraits& gpu) {
  if (!plan.training || model.heads.size() > 1 || plan.stages.back().producer < 0) return false;
  const Stage& product = plan.stages[plan.stages.back().producer];
  if (product.kind != Stage::Kind::product || product.input_gradient < 0) return false;
  // Several blocks run the loss on each row, so it must have no other gradients to write.
  const bool has_gradients = std::ranges::any_of(plan.stages.back().links, [&](const Link& link) {
    return !layer_at(model, link.layer).tensors.empty() ||
           std::ranges::any_of(link.operand_gradients, [](int buffer) { return buffer >= 0; });
  });

  return !has_gradients && plan.stages.back().parts == 1 && plan.buffers[product.output].stride <= max_outputs &&
         plan.buffers[product.input].stride <= gpu.shared_bytes / height && HeadMemory(plan).bytes <= gpu.shared_bytes;
}

Task write_head(ProgramWriter& writer, const Instance& epilogue) {
  const Plan& plan = writer.plan();
  const Stage& loss = plan.stages.back();
  const Stage& product = plan.stages[loss.producer];
  const HeadMemory memory(plan);
  const auto place = [&](int buffer) {
    return buffer == loss.input ? memory.sums : buffer == loss.input_gradient ? memory.dy : writer.in_arena(buffer);
  };
  const Instance chain =
      write_chain(writer, product.reader(),
                  {whole_row_shape(block_threads / height, plan.buffers[loss.input].stride), place,
                   [&](int tensor) { return writer.weights_of(tensor); }, [](int) { return std::nullopt; }});
  const std::int64_t blocks = ceil_div(plan.rows, height) * loss.members;
  const std::int64_t depth = std::clamp<std::int64_t>(writer.gpu().multiprocessors / (blocks * plan.trials), 1,
                                                      ceil_div(plan.buffers[product.input].stride, 16 * block_warps));
  const auto [task, partials] = loss_total(writer, blocks * block_warps);
  const Instance head{
      "Head",
      {chain, writer.rounded_of(writer.model().layers[product.layer].tensors[0]), writer.in_arena(product.input),
       writer.in_arena(loss.input_gradient), memory.weights, memory.x, memory.parts, partials}};
  writer.use("head");
  writer.kernel({.kernel = "head",
                 .blocks = static_cast<int>(blocks),
                 .depth = static_cast<int>(depth),
                 .threads = block_threads,
                 .shared_bytes = memory.bytes},
                print(head) + "::" + print_call({"run", {epilogue}}, "run"));
  return task;
}

}  // namespace lamina
