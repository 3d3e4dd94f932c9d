#pragma once

// Whether data is streamed, and in what chunks.

#include <functional>
#include <optional>

#include "base/sample_store.h"
#include "table/readers.h"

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
};

/// Of a path, shards, or a pair of either. Files far below `limit` are not opened, and count as nothing.
Footprint footprint_of(const Value& files, const ReadOptions& options, std::int64_t limit);

/// `data.memory` in bytes, if it is set.
std::optional<std::int64_t> stated_budget(const Value& data);

/// "1.5 GB".
std::string size_text(double bytes);

struct Streaming {
  std::int64_t budget;
  /// Completes "The data is streamed, since".
  std::string reason;

  /// For the distinct values of all columns of categories together.
  std::int64_t dictionary_bytes() const;

  /// Sets `data.chunk_rows` unless it is set, and tells the user.
  void choose_chunk_rows(Value& data, const SampleForm& form) const;
};

/// What a distinct value takes besides its text, in the tables that it passes through.
inline constexpr std::int64_t dictionary_entry_bytes = 250;

/// Decides from the files, the resolved `data` section and the machine's total memory, never from what is free. Data
/// that is to be loaded whole gets `data.chunk_rows` 0. Refuses what must be streamed and cannot be.
std::optional<Streaming> choose_streaming(Value& data, bool fp64);

}  // namespace lamina::tables
