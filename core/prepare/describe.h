#pragma once

#include "metrics/summary.h"
#include "prepare/schema.h"
#include "table/table.h"

namespace lamina::tables {

/// The content of `Dataset::columns`. If `table` is only a sample, `whole` must have a summary of each whole column.
Value summarize_columns(const Table& table, const Schema& schema, const Preprocessing& fitted,
                        std::span<const Summary> whole = {});

}  // namespace lamina::tables
