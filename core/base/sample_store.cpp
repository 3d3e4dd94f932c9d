#include "base/sample_store.h"

#include "base/large_vector.h"

namespace lamina {
namespace {

template <class T> Segment make_matrix(std::int64_t rows, int width, std::byte*& values) {
  const auto numbers = std::make_shared<Numbers>(large_vector<T>(rows * width));
  values = reinterpret_cast<std::byte*>(std::get<std::vector<T>>(*numbers).data());
  return {numbers, width};
}

}  // namespace

std::int64_t SampleForm::row_bytes() const {
  return (inputs + targets) * number_bytes() + (targets == 0 ? std::int64_t{sizeof(std::int32_t)} : 0) +
         (has_weights ? std::int64_t{sizeof(double)} : 0);
}

SampleBuffers SampleForm::from_row(const SampleBuffers& buffers, std::int64_t row) const {
  return {buffers.inputs + row * inputs * number_bytes(), buffers.targets + row * targets * number_bytes(),
          targets == 0 ? buffers.labels + row : nullptr, has_weights ? buffers.weights + row : nullptr};
}

SampleBlock::SampleBlock(const SampleForm& form, std::int64_t rows) : samples{rows} {
  const auto matrix = form.fp64 ? make_matrix<double> : make_matrix<float>;
  samples.inputs = {matrix(rows, form.inputs, buffers.inputs)};
  if (form.targets > 0) samples.targets = matrix(rows, form.targets, buffers.targets);
  samples.labels = large_vector<std::int32_t>(form.targets == 0 ? rows : 0);
  samples.weights = large_vector<double>(form.has_weights ? rows : 0);
  buffers.labels = samples.labels.data();
  buffers.weights = samples.weights.data();
}

std::vector<RowRange> spread_ranges(std::int64_t total, std::int64_t count) {
  std::vector<RowRange> ranges(count);
  for (std::int64_t i = 0; i < count; ++i) {
    // A hash picks the row within its stretch. Equal steps could land on only one of several interleaved series.
    const std::int64_t first = i * total / count, room = (i + 1) * total / count - first;
    ranges[i] = {first + static_cast<std::int64_t>((i * 0x9E3779B97F4A7C15U >> 32) % room), 1};
  }
  return ranges;
}

std::vector<std::int64_t> spread_picks(std::int64_t total, std::int64_t most) {
  std::vector<std::int64_t> picks;
  for (const RowRange& range : spread_ranges(total, std::min(total, most))) picks.push_back(range.first);
  return picks;
}

}  // namespace lamina
