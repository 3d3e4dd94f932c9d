#pragma once

// Samples that stay on disk, and the places that some of them are read into.

#include <atomic>
#include <cstddef>
#include <functional>
#include <span>

#include "base/samples.h"

namespace lamina {

/// Neighbouring samples, or rows of a file.
struct RowRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// Dense arrays with an entry for each sample. Those that the samples do not have are null.
struct SampleBuffers {
  std::byte* inputs = nullptr;
  std::byte* targets = nullptr;
  std::int32_t* labels = nullptr;
  double* weights = nullptr;
};

/// What each stored sample holds, once it has been read.
struct SampleForm {
  int inputs = 0;
  /// 0 where there is a label instead.
  int targets = 0;
  bool has_weights = false;
  /// Inputs and targets are doubles, and otherwise floats.
  bool fp64 = false;

  std::int64_t number_bytes() const { return fp64 ? sizeof(double) : sizeof(float); }
  std::int64_t row_bytes() const;
  /// The same arrays, from this row on.
  SampleBuffers from_row(const SampleBuffers& buffers, std::int64_t row) const;
};

/// Samples in memory that can be filled again and again.
struct SampleBlock {
  SampleBlock(const SampleForm& form, std::int64_t rows);
  SampleBlock(SampleBlock&&) = default;

  Samples samples;
  SampleBuffers buffers;
};

/// Writes the samples of these ranges one after the other. It serves one thread, and never uses the thread pool.
using SampleReader = std::function<void(std::span<const RowRange>, const SampleBuffers&)>;

/// Reads and preprocesses any of a part's samples on demand.
class SampleStore {
 public:
  virtual ~SampleStore() = default;
  virtual SampleReader open() const = 0;

  SampleForm form;
  /// The most samples that are shuffled together. With `seed`, it decides which samples meet in a chunk.
  std::int64_t chunk_rows = 1;
  std::uint64_t seed = 0;

  /// Totals over all who have read chunks, for `runner bench`.
  struct Traffic {
    std::atomic<double> bytes = 0;
    std::atomic<double> reading_seconds = 0;
    std::atomic<double> waiting_seconds = 0;
  };
  mutable Traffic traffic;
};

/// `count` of `total` rows, evenly spread, each as a range of one row.
std::vector<RowRange> spread_ranges(std::int64_t total, std::int64_t count);
/// The indices of `most` such rows, or of all rows if there are no more than that.
std::vector<std::int64_t> spread_picks(std::int64_t total, std::int64_t most);

}  // namespace lamina
