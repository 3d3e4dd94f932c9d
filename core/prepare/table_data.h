#pragma once

#include <functional>

#include "prepare/schema.h"

namespace lamina::tables {

/// Makes a table's schema into that of another kind of data, given the table and its rows that have targets.
using SchemaAdapter = std::function<void(Schema&, const Table&, const Rows&)>;

/// Reads the tables of a `data` section whole.
std::unique_ptr<DataSource> load_table(DataSettings settings, const DataNeeds& needs, const SchemaAdapter& adapt = {});

/// What the one-hot rows of a table from `load_table` will take, which is known only once all its rows are read.
double one_hot_bytes(const DataSource& loaded);

}  // namespace lamina::tables
