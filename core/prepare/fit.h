#pragma once

#include "metrics/summary.h"
#include "prepare/schema.h"
#include "table/table.h"

namespace lamina::tables {

/// Completes `schema.unfitted` from `rows` alone, which must be sorted. Features that are constant in them are left
/// out. `settings` must have its normalizers and `max_categories` filled in. If `rows` are only a sample of the
/// training rows, `whole` has each column's summary over all of those, and the sample gives only quantiles and periods.
Preprocessing fit_preprocessing(const Table& table, const Schema& schema, const Rows& rows,
                                const DataSettings& settings, const DataNeeds& needs,
                                std::span<const Summary> whole = {});

/// Takes the columns and the categories of `wider`, which was fitted on more rows, and keeps its own scaling.
void share_inputs(Preprocessing& fitted, Preprocessing wider);

}  // namespace lamina::tables
