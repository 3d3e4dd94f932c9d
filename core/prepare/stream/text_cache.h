#pragma once

#include "prepare/stream/stored_table.h"

namespace lamina::tables {

/// Delimited text as numbers in the cache folder. It is converted again when a file has changed or the cache is
/// damaged.
StoredTable open_text(const std::vector<Value>& paths, const ReadOptions& options, const Value& reading,
                      const Streaming& streaming);

}  // namespace lamina::tables
