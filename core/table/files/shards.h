#pragma once

#include "base/value.h"

namespace lamina::tables {

/// Whether it is a list or a pattern, even of one file.
bool names_shards(const Value& named);

/// The files that a path, a pattern or a list of either stands for. Each keeps the place that names it.
std::vector<Value> shard_paths(const Value& named);

}  // namespace lamina::tables
