#pragma once

// The steps from a `data` section to a Dataset that are the same whether the table is in memory or streamed.

#include "prepare/schema.h"
#include "table/readers.h"

namespace lamina::tables {

/// Checks the keys that need no file, and writes the normalizers out in full.
void check_table_keys(Value& data);

/// How the train file is read.
ReadOptions train_options(const Value& data, bool fp64);

/// Refuses a column of `data.time` that cannot order the rows.
void check_time_column(const Schema& schema, const Value& data);

/// Writes each automatic choice into `data`.
void fill_in_choices(Value& data, const Table& table, const Schema& schema, const DataNeeds& needs);

/// Takes over the preprocessing of the starting weights where it suits. With `tell`, says what was made of the columns.
void conclude_fit(Preprocessing& fitted, const Table& table, const Schema& schema, const Value& data,
                  const DataNeeds& needs, bool tell);

}  // namespace lamina::tables
