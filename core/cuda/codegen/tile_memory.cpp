#include "cuda/codegen/tile_memory.h"

#include <algorithm>

namespace lamina {
namespace {

using Kind = Stage::Kind;

// Rows of a matrix in shared memory are this much longer than their values, so that they start in different banks.
constexpr int row_gap_bytes = 16;
// The registers that gradients and slopes may occupy. With more, a thread spills values that it is still loading, and
// so stalls.
constexpr int max_lasting_registers = 140;

/// In values, from one strip of eight columns to the next. The spare row starts each in other banks.
std::int64_t strip_distance(std::int64_t rows) { return (rows + 1) * 8; }

}  // namespace

TileMemory::TileMemory(const ProgramWriter& writer, int threads, bool strips)
    : writer_(writer), plan_(writer.plan()), threads_(threads), strips_(strips) {
  for (int i = 0; i < std::ssize(plan_.stages); ++i) {
    const Stage& stage = plan_.stages[i];
    if (stage.kind != Kind::chain) continue;
    if (in_epilogue(i)) unstored_.insert(stage.input);
    if (backward_in_epilogue(i)) unstored_.insert(stage.output_gradients[0]);
    if (stage.has_loss() && stage.output >= 0) unstored_.insert(stage.output);
    if (stage.slope >= 0 && plan_.buffers[stage.slope].element == plan_.buffers[stage.input_gradient].element) {
      aliases_[stage.slope] = stage.input_gradient;
    }

    for (const Link& link : stage.links) {
      if (plan_.training && !layer_at(writer.model(), link.layer).tensors.empty())
        scratch_bytes_ = threads * max_chunk * writer.real_bytes();
    }
  }
  if (strips && threads == 2 * plan_.rows) hold_fragments();
}

void TileMemory::hold(int index) {
  if (index < 0 || plan_.buffers[index].element != Element::bf16) return;
  held_[index] = held_fragments_;
  held_fragments_ += plan_.buffers[index].stride / 16;
}

/// Where each warp has whole rows, what one epilogue leaves for the next product or for backward needs no memory.
void TileMemory::hold_fragments() {
  // Later slopes come first, since they hold their registers for less time.
  for (int chain = static_cast<int>(plan_.stages.size()) - 1; chain >= 0; --chain) {
    const Stage& stage = plan_.stages[chain];
    if (stage.kind != Kind::chain) continue;
    if (in_epilogue(chain)) hold(stage.output);
    if (backward_in_epilogue(chain)) hold(stage.input_gradient);
    if (!in_epilogue(chain) || !backward_in_epilogue(chain) || stage.slope < 0) continue;
    const int registers = plan_.buffers[stage.slope].stride / 4;
    if (gradient_registers() + slope_registers_ + registers > max_lasting_registers) continue;
    slope_registers_ += registers;
    hold(stage.slope);
    aliases_.erase(stage.slope);
    unstored_.insert(stage.slope);
  }
}

bool TileMemory::in_epilogue(int chain) const {
  return plan_.bf16_products && plan_.is_product(plan_.stages[chain].producer) &&
         is_plain_pointwise(writer_.model(), plan_.stages[chain]);
}

bool TileMemory::backward_in_epilogue(int chain) const {
  const Stage& stage = plan_.stages[chain];
  return plan_.bf16_products && stage.kind == Kind::chain && stage.runs_backward &&
         is_plain_pointwise(writer_.model(), stage) && plan_.is_product(stage.reader());
}

int TileMemory::reserve(std::int64_t bytes) {
  const int offset = used_;
  used_ += static_cast<int>(round_up(bytes, 128));
  return offset;
}

int TileMemory::stride_of(int index) const {
  const Buffer& b = plan_.buffers[index];
  const bool streamed_against = std::any_of(plan_.stages.begin(), plan_.stages.end(), [&](const Stage& stage) {
    return stage.kind == Kind::product && !keeps(writer_.model().layers[stage.layer].tensors[0]) &&
           (stage.input == index || (stage.input_gradient >= 0 && stage.output_gradients[0] == index));
  });
  // A streamed product reads 64 bytes of two rows at once, and a fragment's fp32 stores 32 bytes of four.
  if (b.element == Element::bf16 && streamed_against) return static_cast<int>(round_up(b.stride - 32, 64)) + 32;
  return b.stride + (plan_.bf16_products ? 8 : row_gap_bytes / size_of(b.element));
}

bool TileMemory::in_strips(int index) const { return strips_ && plan_.buffers[index].element == Element::bf16; }

std::int64_t TileMemory::gradient_sums(int stage, bool transposed) const {
  const int inputs = plan_.buffers[plan_.stages[stage].input].stride;
  const int outputs = plan_.buffers[plan_.stages[stage].output].stride;
  // The bias takes one more tile of rows, or one more strip.
  return transposed ? (round_up(inputs, warpgroup_rows) + warpgroup_rows) * outputs
                    : round_up(outputs, warpgroup_rows) * (inputs + 8);
}

bool TileMemory::transposes_gradient(int stage) const {
  return gradient_sums(stage, true) < gradient_sums(stage, false);
}

int TileMemory::bytes_of(int index) const {
  if (unstored_.contains(index) || aliases_.contains(index) || outside_.contains(index)) return 0;
  if (in_strips(index)) {
    std::int64_t columns = plan_.buffers[index].stride;
    for (int i = 0; i < std::ssize(plan_.stages); ++i) {
      const Stage& stage = plan_.stages[i];
      if (stage.kind == Kind::product && stage.runs_backward &&
          index == (transposes_gradient(i) ? stage.input : stage.output_gradients[0]))
        columns = round_up(columns, warpgroup_rows);
    }
    return static_cast<int>(round_up(columns / 8 * strip_distance(plan_.rows) * size_of(Element::bf16), 128));
  }
  return static_cast<int>(std::min<std::int64_t>(
      round_up(std::int64_t{plan_.rows} * stride_of(index) * size_of(plan_.buffers[index].element), 128), 1 << 20));
}

int TileMemory::buffer_bytes() const {
  std::int64_t bytes = scratch_bytes_;
  for (int i = 0; i < std::ssize(plan_.buffers); ++i) bytes += bytes_of(i);
  return static_cast<int>(std::min<std::int64_t>(bytes, 1 << 24));
}

int TileMemory::copy_bytes(int tensor) const {
  const TensorPlace& place = writer_.layout().places[tensor];
  if (!place.is_matrix) return static_cast<int>(round_up(place.size * writer_.real_bytes(), 128));
  const int element = plan_.bf16_products ? size_of(Element::bf16) : writer_.real_bytes();
  if (strips_)
    return static_cast<int>(round_up(place.stride / 8 * strip_distance(place.size / place.stride) * element, 128));
  return static_cast<int>(round_up(place.size / place.stride * (place.stride * element + row_gap_bytes), 128));
}

void TileMemory::keep(int tensor) {
  const TensorPlace& place = writer_.layout().places[tensor];
  if (strips_ && place.is_matrix) {
    copies_[tensor] = {Place::Kind::strips, Element::bf16, reserve(copy_bytes(tensor)),
                       strip_distance(place.size / place.stride)};
    return;
  }
  const Element element = place.is_matrix && plan_.bf16_products ? Element::bf16 : plan_.real;
  copies_[tensor] = {Place::Kind::shared, element, reserve(copy_bytes(tensor)),
                     place.is_matrix ? place.stride + row_gap_bytes / size_of(element) : 0};
}

std::optional<Place> TileMemory::buffer(int index) const {
  const std::optional<Place> stored = stored_buffer(aliases_.contains(index) ? aliases_.at(index) : index);
  if (!is_held(index)) return stored;
  Place place = stored.value_or(Place{Place::Kind::registers, Element::bf16});
  place.held = held_.at(index);
  return place;
}

std::optional<Place> TileMemory::stored_buffer(int index) const {
  if (index < 0 || unstored_.contains(index)) return std::nullopt;
  if (outside_.contains(index)) return outside_.at(index);
  if (in_strips(index))
    return Place{Place::Kind::strips, Element::bf16, offsets_.at(index), strip_distance(plan_.rows)};
  return Place{Place::Kind::shared, plan_.buffers[index].element, offsets_.at(index), stride_of(index)};
}

void TileMemory::place_outside(int buffer, const std::optional<Place>& place) { outside_[buffer] = place; }

void TileMemory::place_buffers() {
  scratch_ = {Place::Kind::shared, plan_.real, reserve(scratch_bytes_)};
  for (int i = 0; i < std::ssize(plan_.buffers); ++i) offsets_[i] = reserve(bytes_of(i));
}

std::int64_t TileMemory::gradient_registers() const {
  std::int64_t values = 0;
  for (int i = 0; i < std::ssize(plan_.stages); ++i) {
    if (plan_.stages[i].kind == Kind::product) values += gradient_sums(i, transposes_gradient(i));
  }
  return values / threads_;
}

}  // namespace lamina
