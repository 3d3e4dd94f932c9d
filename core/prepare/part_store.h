#pragma once

#include <algorithm>

#include "base/sample_store.h"
#include "prepare/dataset.h"

namespace lamina {

/// A chart could not show more points than this.
inline constexpr std::int64_t most_excerpt_rows = 5000;

/// The store of a streamed Part. Such a Part has no `truth`, and its `rows` are those of its `excerpt`, which serves
/// for charts.
class PartStore : public SampleStore {
 public:
  /// Some of the samples as a Part in memory.
  virtual Part read(RowRange samples) const = 0;

  /// About how many numbers the inputs of each of those samples take.
  virtual std::int64_t stored_inputs() const { return form.inputs; }

  /// The least value of each dense target of a table, in its own units.
  std::vector<double> least_targets;
};

/// Null for a Part that is in memory.
inline const PartStore* store_of(const Part& part) {
  return part.samples ? dynamic_cast<const PartStore*>(part.samples->store.get()) : nullptr;
}

inline constexpr std::int64_t piece_bytes = 16 << 20;

/// How many rows are scored or shown at a time, given the numbers that go into and come out of the models for each.
inline std::int64_t rows_in_piece(std::int64_t inputs, std::int64_t outputs) {
  // An output has several copies on its way to a metric.
  return std::max<std::int64_t>(piece_bytes / std::int64_t{sizeof(double)} / (inputs + 4 * outputs + 8), 1);
}

/// Calls `visit(range)` for each `step` of `count` rows.
template <class Visit> void for_each_range(std::int64_t count, std::int64_t step, Visit visit) {
  for (std::int64_t first = 0; first < count; first += step) visit(RowRange{first, std::min(step, count - first)});
}

}  // namespace lamina
