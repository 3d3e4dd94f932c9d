#pragma once

#include "data/schema.h"
#include "data/table.h"

namespace lamina::tables {

/// The content of `Dataset::columns`.
Value summarize_columns(const Table& table, const Schema& schema, const Preprocessing& fitted);

}  // namespace lamina::tables
