#pragma once

#include "prepare/stream/stored_table.h"

namespace lamina::tables {

/// A table as numbers in the cache folder. It is converted again when a file has changed or the cache is damaged. The
/// cache of a table in memory has no name, and goes with the result.
StoredTable open_converted(const std::vector<Value>& paths, const ReadOptions& options, const Value& reading,
                           const Streaming& streaming);

}  // namespace lamina::tables
