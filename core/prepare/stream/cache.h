#pragma once

#include "prepare/stream/stored_table.h"

namespace lamina::tables {

/// Opens the table's conversion to numbers in the cache folder. It is converted again when a file has changed or the
/// cache is damaged. The cache of a table in memory is unlinked at once, and lasts only as long as the result.
StoredTable open_converted(const std::vector<Value>& paths, const ReadOptions& options, const Value& reading,
                           const Streaming& streaming);

}  // namespace lamina::tables
