#pragma once

#include "metrics/summary.h"
#include "prepare/schema.h"
#include "table/table.h"

namespace lamina::tables {

/// The content of `Dataset::columns`.
/// For a table that is a sample, `whole` has a summary of each column.
Value summarize_columns(const Table& table, const Schema& schema, const Preprocessing& fitted,
                        std::span<const Summary> whole = {});

}  // namespace lamina::tables
