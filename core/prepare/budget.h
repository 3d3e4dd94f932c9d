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
  /// Of a table.
  double rows = 0;
  bool has_shards = false;
  /// Why they cannot be streamed, as a sentence. Empty if they can.
  std::string obstacle = {};
  /// A LIBSVM file is loaded whole, but its samples can still be made a chunk at a time.
  bool has_libsvm = false;

  void add(const Footprint& other);
};

/// A format whose content is not looked at is taken to need so many times its size.
inline constexpr double usual_growth = 3;

/// Of a path, shards, or a pair of either. Files far below `limit` are not opened, and count as nothing.
Footprint footprint_of(const Value& files, const ReadOptions& options, std::int64_t limit);

/// "1.5 GB".
std::string size_text(double bytes);

struct Streaming {
  std::int64_t budget;
  /// Completes "The data is streamed, since".
  std::string reason;

  /// For the distinct values of all columns of categories together.
  std::int64_t dictionary_bytes() const;

  /// Sets `chunk_rows` unless it is set, and tells the user.
  void choose_chunk_rows(DataSettings& settings, const SampleForm& form) const;
};

/// What a distinct value takes besides its text, in the tables that it passes through.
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

/// Gives the store its chunks. The settings have their choices filled in.
Part streamed_part(const std::shared_ptr<PartStore>& store, std::int64_t count, Part excerpt,
                   const DataSettings& settings);

}  // namespace lamina::tables
