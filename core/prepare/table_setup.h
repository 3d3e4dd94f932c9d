#pragma once

// The steps from a `data` section to a Dataset that are the same whether the table is in memory or streamed.

#include "prepare/schema.h"

namespace lamina::tables {

/// Refuses a column of `data.time` that cannot order the rows.
void check_time_column(const Schema& schema, const DataSettings& settings);

/// Writes each automatic choice into `settings`.
void fill_in_choices(DataSettings& settings, const Table& table, const Schema& schema, const DataNeeds& needs);

/// Takes over the preprocessing of the starting weights where it suits. With `tell`, says what was made of the columns.
void conclude_fit(Preprocessing& fitted, const Table& table, const Schema& schema, const DataSettings& settings,
                  const DataNeeds& needs, bool tell);

}  // namespace lamina::tables
