#pragma once

#include "data/schema.h"
#include "data/table.h"

namespace lamina::tables {

/// Completes `schema.unfitted` from these rows alone. Features that are constant in them are left out.
/// `data` has its normalizers and `max_categories` filled in.
Preprocessing fit_preprocessing(const Table& table, const Schema& schema, const Rows& rows, const Value& data,
                                const DataNeeds& needs);

}  // namespace lamina::tables
