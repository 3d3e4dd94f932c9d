#pragma once

#include "prepare/budget.h"
#include "prepare/dataset.h"

namespace lamina::tables {

/// A table that stays on disk. Its columns, splits and statistics are those that it would have in memory.
std::unique_ptr<DataSource> stream_table(DataSettings settings, const DataNeeds& needs, const Streaming& streaming);

}  // namespace lamina::tables
