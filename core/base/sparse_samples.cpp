#include "base/sparse_samples.h"

#include <algorithm>
#include <utility>

namespace lamina {
namespace {

template <class T> void copy_targets(const Segment& targets, RowRange range, std::byte* to) {
  std::copy_n(std::get<std::vector<T>>(*targets.numbers).data() + targets.start(range.first),
              range.count * targets.width, reinterpret_cast<T*>(to));
}

/// Has room for `width` inputs a row, and holds all else that the samples have.
SampleBlock block_of(const Samples& sparse, std::span<const RowRange> ranges, int width) {
  std::int64_t count = 0;
  for (const RowRange& range : ranges) count += range.count;
  SampleForm form = sparse.store->form;
  form.inputs = width;
  SampleBlock block(form, count);
  write_targets(sparse, ranges, block.buffers);
  if (!sparse.has_targets()) block.samples = {count, std::move(block.samples.inputs)};
  return block;
}

}  // namespace

SampleReader SparseInputs::open() const {
  return [this](std::span<const RowRange> ranges, const SampleBuffers& to) {
    std::byte* row = to.inputs;
    for (const auto& [first, count] : ranges) {
      for (std::int64_t i = first; i < first + count; ++i, row += form.inputs * form.number_bytes())
        form.fp64 ? write(i, reinterpret_cast<double*>(row)) : write(i, reinterpret_cast<float*>(row));
    }
  };
}

void write_targets(const Samples& sparse, std::span<const RowRange> ranges, SampleBuffers to) {
  if (!sparse.has_targets()) return;
  SampleForm form = sparse.store->form;
  form.inputs = 0;
  for (const RowRange& range : ranges) {
    if (form.targets > 0) (form.fp64 ? copy_targets<double> : copy_targets<float>)(sparse.targets, range, to.targets);
    if (form.targets == 0) std::copy_n(sparse.labels.data() + range.first, range.count, to.labels);
    if (form.has_weights) std::copy_n(sparse.weights.data() + range.first, range.count, to.weights);
    to = form.from_row(to, range.count);
  }
}

Samples sparse_copy(const Samples& sparse, std::span<const RowRange> ranges) {
  const SparseInputs& from = *sparse_inputs_of(sparse);
  const auto inputs = std::make_shared<SparseInputs>();
  inputs->form = from.form;
  inputs->usual = from.usual;
  inputs->is_usually_zero = from.is_usually_zero;
  for (const auto& [first, count] : ranges) {
    const std::int64_t begin = from.starts[first], end = from.starts[first + count];
    for (std::int64_t i = first + 1; i <= first + count; ++i)
      inputs->starts.push_back(std::ssize(inputs->places) + from.starts[i] - begin);
    inputs->places.insert(inputs->places.end(), from.places.begin() + begin, from.places.begin() + end);
    inputs->values.insert(inputs->values.end(), from.values.begin() + begin, from.values.begin() + end);
  }
  Samples copy = std::move(block_of(sparse, ranges, 0).samples);
  copy.inputs.clear();
  copy.store = inputs;
  return copy;
}

Samples dense_copy(const Samples& sparse, RowRange range) {
  SampleBlock block = block_of(sparse, {&range, 1}, sparse.store->form.inputs);
  sparse.store->open()({&range, 1}, block.buffers);
  return std::move(block.samples);
}

}  // namespace lamina
