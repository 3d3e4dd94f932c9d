#include "metrics/summary.h"

#include <algorithm>
#include <numeric>

namespace lamina {

double mean_of(std::span<const double> values) {
  return values.empty() ? 0 : std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

Summary Summary::of(std::span<const double> values, std::int64_t missing) {
  Summary summary{std::ssize(values), missing, mean_of(values)};
  summary.squares = std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                                          [mean = summary.mean](double x) { return (x - mean) * (x - mean); });
  for (const double value : values) {
    summary.low = std::min(summary.low, value);
    summary.high = std::max(summary.high, value);
  }
  return summary;
}

void Summary::add_category(std::int32_t code) {
  ++(code < 0 ? missing : count);
  if (code >= 0) ++counts[code];
}

void Summary::merge(const Summary& other) {
  missing += other.missing;
  counts.resize(std::max(counts.size(), other.counts.size()));
  for (std::size_t i = 0; i < other.counts.size(); ++i) counts[i] += other.counts[i];
  if (other.count == 0) return;
  const double share = static_cast<double>(other.count) / static_cast<double>(count + other.count);
  const double step = other.mean - mean;
  squares += other.squares + step * step * static_cast<double>(count) * share;
  mean += step * share;
  count += other.count;
  low = std::min(low, other.low);
  high = std::max(high, other.high);
}

}  // namespace lamina
