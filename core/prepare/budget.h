#pragma once

// Whether data is streamed, and in what chunks.

#include <functional>
#include <optional>

#include "prepare/part_store.h"
#include "prepare/settings.h"

namespace lamina::tables {

/// What some files would take if they were loaded whole.
struct Footprint {
  /// At the peak of loading.
  double host_bytes = 0;
  double sample_bytes = 0;
  /// It is 0 for data that is not a table.
  double rows = 0;
  bool has_shards = false;
  /// Why they cannot be streamed, as a sentence. Empty if they can.
  std::string obstacle = {};
  /// A LIBSVM file is loaded whole, but its samples can still be made a chunk at a time.
  bool has_libsvm = false;

  void add(const Footprint& other);
};

/// A file whose content is not inspected is assumed to need this many times its size in memory.
inline constexpr double usual_growth = 3;

/// `files` is a path, shards, or a pair of either. Files far below `limit` are not opened, and count as nothing.
Footprint footprint_of(const Value& files, const ReadOptions& options, std::int64_t limit);

/// Whether looking at the first rows is harmless while another reader takes the whole. A pipe cannot be read twice, a
/// gzipped file is inflated whole, and one batch of an Arrow file may hold all of its rows.
bool can_be_previewed(const Value& files);

/// "1.5 GB".
std::string size_text(double bytes);

struct Streaming {
  std::int64_t budget;
  /// Completes "The data is streamed, since".
  std::string reason;

  /// The memory allowed for the distinct values of all categorical columns together.
  std::int64_t dictionary_bytes() const;

  /// Sets `chunk_rows` unless it is set, and tells the user.
  void choose_chunk_rows(DataSettings& settings, const SampleForm& form) const;
};

/// The memory that a distinct value takes besides its text, summed over all the lookup tables that hold it.
inline constexpr std::int64_t dictionary_entry_bytes = 250;

/// Estimates all files of a `data` section, as `footprint_of` does with this limit.
using FootprintEstimate = std::function<Footprint(std::int64_t limit)>;

/// Decides from the files, the settings and the machine's total memory, never from what is free. Data that is to be
/// loaded whole gets `chunk_rows` 0. LIBSVM keeps a `chunk_rows` that was given. Refuses what must be streamed and
/// cannot be.
std::optional<Streaming> choose_streaming(DataSettings& settings, const FootprintEstimate& estimate);

/// The work of `budget_for_gpu`, for any kind of data.
Value choose_gpu_budget(const DataSettings& settings, const FootprintEstimate& estimate,
                        const std::function<std::int64_t()>& gpu_bytes);

/// A Part that is streamed from `store`. It sets the store's chunk size and seed, which `settings` must have filled in.
Part streamed_part(const std::shared_ptr<PartStore>& store, std::int64_t count, Part excerpt,
                   const DataSettings& settings);

}  // namespace lamina::tables
