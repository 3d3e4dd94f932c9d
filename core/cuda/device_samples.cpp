#include "cuda/device_samples.h"

#include <algorithm>

#include "cuda/device_work.h"
#include "cuda/scaled_windows.h"

namespace lamina {
namespace {

// Numbers are converted on the device, a part at a time.
constexpr std::int64_t staging_bytes = 32 << 20;

/// The numbers that some samples use, as rows: those of a matrix, or single numbers under windows.
struct Extent {
  std::int64_t first_number = 0;
  std::int64_t rows = 0;
  int columns = 1;
  int stride = 1;

  Extent(const Segment& segment, std::int64_t first, std::int64_t count) {
    if (segment.width == 0 || count == 0) return;
    if (segment.starts.empty()) {
      first_number = first * segment.width;
      rows = count;
      columns = segment.width;
      stride = padded(columns);
    } else {
      const auto [low, high] =
          std::minmax_element(segment.starts.begin() + first, segment.starts.begin() + first + count);
      first_number = *low;
      rows = *high + segment.width - *low;
    }
  }

  /// Where each of these samples starts, counted from `first_number`.
  template <class Offset>
  std::vector<Offset> starts_of(const Segment& segment, std::int64_t first, std::int64_t count) const {
    std::vector<Offset> starts(count);
    for (std::int64_t i = 0; i < count; ++i) starts[i] = segment.starts[first + i] - first_number;
    return starts;
  }
};

struct HostNumbers {
  const char* data;
  int size;
  Element element = Element::f32;
  double divide_by = 0;
};

HostNumbers host_numbers(const Numbers& numbers) {
  const auto bytes_of = [](const auto& values) { return reinterpret_cast<const char*>(values.data()); };
  if (const auto* floats = std::get_if<std::vector<float>>(&numbers)) return {bytes_of(*floats), sizeof(float)};
  if (const auto* doubles = std::get_if<std::vector<double>>(&numbers))
    return {bytes_of(*doubles), sizeof(double), Element::f64};
  return {bytes_of(std::get<Bytes>(numbers).values), 1, Element::f32, std::get<Bytes>(numbers).divide_by};
}

}  // namespace

DeviceSamples::DeviceSamples(const Samples& samples, std::int64_t first, std::int64_t count, const Plan& plan,
                             cudaStream_t stream)
    : first_(first), count_(count), stream_(stream) {
  std::vector<DeviceSegment> segments;
  segments.reserve(samples.inputs.size());
  for (const Segment& segment : samples.inputs) segments.push_back(upload(segment, input_element(plan)));
  if (segments.size() == 1 && segments[0].starts == nullptr) {
    views_.matrix = segments[0].values;
  } else {
    views_.segments = keep<DeviceSegment>(DeviceMemory::of<DeviceSegment>(segments, stream));
    views_.segment_count = static_cast<int>(segments.size());
  }
  views_.count = static_cast<int>(count);
  if (samples.targets.width > 0) views_.targets = upload(samples.targets, plan.real);
  if (!samples.labels.empty())
    views_.labels = keep<int>(DeviceMemory::of(std::span(samples.labels).subspan(first, count), stream));
  if (!samples.weights.empty()) {
    views_.weights =
        keep<char>(upload_reals(std::span(samples.weights).subspan(first, count), plan.real == Element::f64, stream));
  }
}

DeviceSegment DeviceSamples::upload(const Segment& segment, Element element) {
  if (!segment.factors.empty() && count_ > 0) return upload_scaled(segment, element);
  const Extent extent(segment, first_, count_);
  const HostNumbers host = host_numbers(*segment.numbers);
  DeviceMemory values(extent.rows * extent.stride * size_of(element), stream_);
  const std::int64_t row_bytes = std::int64_t{extent.columns} * host.size;
  const std::int64_t part_rows = std::min(extent.rows, ceil_div(staging_bytes, row_bytes));
  const DeviceMemory staging(part_rows * row_bytes, stream_);
  for (std::int64_t row = 0; row < extent.rows; row += part_rows) {
    const std::int64_t rows = std::min(part_rows, extent.rows - row);
    staging.write(0, host.data + extent.first_number * host.size + row * row_bytes, rows * row_bytes);
    convert({{staging.as(), 0, extent.columns}, host.element, host.divide_by},
            {{values.as() + row * extent.stride * size_of(element), 0, extent.stride}, element}, 1, rows,
            extent.columns, stream_);
  }
  DeviceSegment result{keep<char>(std::move(values)), nullptr, segment.width, extent.stride};
  if (!segment.starts.empty()) {
    const std::vector<Index> starts = extent.starts_of<Index>(segment, first_, count_);
    result.starts = keep<Index>(DeviceMemory::of<Index>(starts, stream_));
  }
  return result;
}

DeviceSegment DeviceSamples::upload_scaled(const Segment& segment, Element element) {
  const Extent extent(segment, first_, count_);
  const std::size_t columns = segment.factors.size() / segment.starts.size();
  const std::vector<std::int64_t> starts = extent.starts_of<std::int64_t>(segment, first_, count_);
  const auto copy = [&](const std::vector<double>& values, std::size_t first, std::size_t count) {
    return DeviceMemory::of<double>(std::span(values).subspan(first, count), stream_);
  };
  const DeviceMemory numbers = copy(std::get<std::vector<double>>(*segment.numbers), extent.first_number, extent.rows);
  const DeviceMemory shifts = copy(segment.shifts, first_ * columns, count_ * columns);
  const DeviceMemory factors = copy(segment.factors, first_ * columns, count_ * columns);
  const DeviceMemory offsets = DeviceMemory::of<std::int64_t>(starts, stream_);
  const int stride = padded(segment.width);
  DeviceMemory matrix(count_ * stride * size_of(element), stream_);
  scale_windows({numbers.as<double>(), offsets.as<std::int64_t>(), shifts.as<double>(), factors.as<double>(), count_,
                 segment.width, static_cast<int>(columns)},
                matrix.as(), stride, element, stream_);
  return {keep<char>(std::move(matrix)), nullptr, segment.width, stride};
}

std::int64_t DeviceSamples::bytes_needed(const Samples& samples, const Plan& plan) {
  const auto bytes_of = [&](const Segment& segment, Element element) -> std::int64_t {
    if (!segment.factors.empty()) return samples.count * padded(segment.width) * size_of(element);
    const Extent extent(segment, 0, samples.count);
    return extent.rows * extent.stride * size_of(element) + std::ssize(segment.starts) * std::int64_t{sizeof(Index)};
  };
  // A label, a weight and a share for each sample.
  std::int64_t bytes =
      bytes_of(samples.targets, plan.real) + samples.count * std::int64_t{sizeof(int) + 2 * sizeof(double)};
  for (const Segment& segment : samples.inputs) bytes += bytes_of(segment, input_element(plan));
  return bytes + std::min(bytes, staging_bytes);
}

}  // namespace lamina
