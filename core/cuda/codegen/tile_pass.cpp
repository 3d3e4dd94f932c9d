#include "cuda/codegen/tile_pass.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace lamina {
namespace {

using Kind = Stage::Kind;

// Rows of a matrix in shared memory are this much longer than their values, so that they start in different banks.
constexpr int row_gap_bytes = 16;
constexpr int max_chunk = 8;

}  // namespace

TilePass::TilePass(Glue& glue, Program& program, int threads)
    : glue_(glue), program_(program), plan_(program.plan), threads_(threads), chains_(plan_.stages.size()) {
  for (int i = 0; i < std::ssize(plan_.stages); ++i) {
    const Stage& stage = plan_.stages[i];
    if (stage.kind != Kind::chain) continue;
    if (in_epilogue(i)) unstored_.insert(stage.input);
    if (backward_in_epilogue(i)) unstored_.insert(stage.output_gradients[0]);
    if (stage.has_loss && stage.output >= 0) unstored_.insert(stage.output);
    if (stage.slope >= 0 && plan_.buffers[stage.slope].element == plan_.buffers[stage.input_gradient].element) {
      aliases_[stage.slope] = stage.input_gradient;
    }
    for (const Link& link : stage.links) {
      if (plan_.training && !layer_at(glue.model(), link.layer).tensors.empty())
        scratch_bytes_ = threads * max_chunk * glue.real_bytes();
    }
  }
}

bool TilePass::in_epilogue(int chain) const {
  return plan_.bf16_products && chain > 0 && plan_.stages[chain - 1].kind == Kind::product &&
         is_plain_pointwise(glue_.model(), plan_.stages[chain]);
}

bool TilePass::backward_in_epilogue(int chain) const {
  const Stage& stage = plan_.stages[chain];
  return plan_.bf16_products && stage.runs_backward && is_plain_pointwise(glue_.model(), stage) &&
         plan_.stages[chain + 1].kind == Kind::product;
}

int TilePass::reserve(std::int64_t bytes) {
  const int offset = used_;
  used_ += static_cast<int>(round_up(bytes, 128));
  return offset;
}

int TilePass::stride_of(int index) const {
  const Buffer& b = plan_.buffers[index];
  const bool streamed_against = std::any_of(plan_.stages.begin(), plan_.stages.end(), [&](const Stage& stage) {
    return stage.kind == Kind::product && !keeps(glue_.model().layers[stage.layer].tensors[0]) &&
           (stage.input == index || (stage.input_gradient >= 0 && stage.output_gradients[0] == index));
  });
  // A streamed product reads 64 bytes of two rows at once, and a fragment's fp32 stores 32 bytes of four.
  if (b.element == Element::bf16 && streamed_against) return static_cast<int>(round_up(b.stride - 32, 64)) + 32;
  return b.stride + (plan_.bf16_products ? 8 : row_gap_bytes / size_of(b.element));
}

int TilePass::bytes_of(int index) const {
  if (unstored_.contains(index) || aliases_.contains(index)) return 0;
  return static_cast<int>(std::min<std::int64_t>(
      round_up(std::int64_t{plan_.rows} * stride_of(index) * size_of(plan_.buffers[index].element), 128), 1 << 20));
}

int TilePass::buffer_bytes() const {
  std::int64_t bytes = scratch_bytes_;
  for (int i = 0; i < std::ssize(plan_.buffers); ++i) bytes += bytes_of(i);
  return static_cast<int>(std::min<std::int64_t>(bytes, 1 << 24));
}

int TilePass::copy_bytes(int tensor) const {
  const TensorPlace& place = program_.layout.places[tensor];
  if (!place.decays) return static_cast<int>(round_up(place.size * glue_.real_bytes(), 128));
  const int element = plan_.bf16_products ? size_of(Element::bf16) : glue_.real_bytes();
  return static_cast<int>(round_up(place.size / place.stride * (place.stride * element + row_gap_bytes), 128));
}

void TilePass::keep(int tensor) {
  const TensorPlace& place = program_.layout.places[tensor];
  const Element element = place.decays && plan_.bf16_products ? Element::bf16 : plan_.real;
  copies_[tensor] = fmt::format("InShared<{}, {}, {}>", type_name(element), reserve(copy_bytes(tensor)),
                                place.decays ? place.stride + row_gap_bytes / size_of(element) : 0);
}

std::string TilePass::buffer(int index) const {
  if (aliases_.contains(index)) index = aliases_.at(index);
  if (index < 0 || unstored_.contains(index)) return "None";
  return fmt::format("InShared<{}, {}, {}>", type_name(plan_.buffers[index].element), offsets_.at(index),
                     stride_of(index));
}

std::string TilePass::describe_chain(int index, const Hooks& hooks) {
  const Stage& stage = plan_.stages[index];
  const Buffer& input = plan_.buffers[stage.input];
  const int group = std::min({threads_ / plan_.rows, 32, static_cast<int>(std::bit_floor<unsigned>(input.stride / 2))});
  const int chunk = std::min(static_cast<int>(std::bit_floor<unsigned>(input.stride / group)), max_chunk);
  const RowShape shape{group, chunk, static_cast<int>(ceil_div(input.stride, group * chunk))};
  // A bias's gradient comes with its weights', from the product.
  const auto sink = [&](int tensor) { return tensor == stage.bias ? "" : hooks.sink(tensor, input.width); };
  return glue_.chain(index,
                     {shape, [&](int b) { return buffer(b); }, [&](int tensor) { return copy_of(tensor); }, sink});
}

std::string TilePass::product(int index, bool backward) {
  const Stage& stage = plan_.stages[index];
  const int tensor = glue_.model().layers[stage.layer].tensors[0];
  const int left = backward ? stage.output_gradients[0] : stage.input;
  const int result = backward ? stage.input_gradient : stage.output;
  const int columns = plan_.buffers[result].stride;
  const auto arguments = [&](const std::string& right) {
    return fmt::format("{}, {}, {}, {}", buffer(left), right, columns, plan_.buffers[left].stride);
  };
  if (!plan_.bf16_products) {
    return fmt::format("plain_product<{}, {}, {}>(c);",
                       arguments(keeps(tensor) ? copy_of(tensor) : glue_.weights_of(tensor)), backward, buffer(result));
  }
  const std::string then = !unstored_.contains(result) ? fmt::format("Stored<{}, {}>", buffer(result), columns)
                           : backward                  ? fmt::format("ThenBackward<{}>", chains_[index - 1])
                                                       : fmt::format("ThenForward<{}>", chains_[index + 1]);
  if (keeps(tensor))
    return fmt::format("shared_product<{}, {}>(c, epilogue<{}>(c));", arguments(copy_of(tensor)), backward, then);
  if (backward) program_.transposed.push_back(tensor);
  return fmt::format("streamed_product<{}>(c, epilogue<{}>(c));",
                     arguments(backward ? glue_.transposed_of(tensor) : glue_.rounded_of(tensor)), then);
}

std::string TilePass::write(const Hooks& hooks) {
  const std::string scratch = fmt::format("InShared<Real, {}, 0>", reserve(scratch_bytes_));
  for (int i = 0; i < std::ssize(plan_.buffers); ++i) offsets_[i] = reserve(bytes_of(i));
  const int count = static_cast<int>(plan_.stages.size());
  for (int i = 0; i < count; ++i) {
    if (plan_.stages[i].kind == Kind::chain) chains_[i] = describe_chain(i, hooks);
  }

  std::string code;
  const auto add = [&](const std::string& statement) { code += statement.empty() ? "" : "\n  " + statement; };
  const auto run_chain = [&](int index, bool backward) {
    add("__syncthreads();");
    add(fmt::format("chain_on_tile<{}, {}, {}>(c);", chains_[index], backward, scratch));
  };
  for (int i = 0; i < count; ++i) {
    if (plan_.stages[i].kind == Kind::product) {
      add(hooks.before_forward(i));
      add("__syncthreads();");
      add(product(i, false));
    } else if (!in_epilogue(i)) {
      run_chain(i, false);
    }
  }
  for (int i = count - 2; i >= 0 && plan_.stages[i].runs_backward; --i) {
    const Stage& stage = plan_.stages[i];
    if (stage.kind == Kind::product) {
      add("__syncthreads();");
      if (stage.input_gradient >= 0) add(product(i, true));
      if (!glue_.model().layers[stage.layer].frozen)
        add(hooks.weight_gradient(i, buffer(stage.input), buffer(stage.output_gradients[0])));
    } else if (!backward_in_epilogue(i)) {
      run_chain(i, true);
    }
  }
  return code;
}

}  // namespace lamina
