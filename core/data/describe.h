#pragma once

#include "data/schema.h"
#include "data/summary.h"
#include "data/table.h"

namespace lamina::tables {

/// The content of `Dataset::columns`.
/// For a table that is a sample, `whole` has a summary of each column.
Value summarize_columns(const Table& table, const Schema& schema, const Preprocessing& fitted,
                        std::span<const Summary> whole = {});

}  // namespace lamina::tables
