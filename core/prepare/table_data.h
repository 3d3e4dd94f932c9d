#pragma once

#include <memory>

#include "prepare/data_kind.h"
#include "prepare/schema.h"

namespace lamina::tables {

/// Makes a table into another kind of data. Its steps are listed in the order in which they are called.
class TableAdapter {
 public:
  virtual ~TableAdapter() = default;

  /// Reads in place those raw columns that the kind has its own way to read.
  virtual void read_keys(Table& table, DataSettings& settings) = 0;

  /// Makes the schema that of the kind. `rows` are those that have targets.
  virtual void adapt(Schema& schema, const Table& table, const Rows& rows, DataSettings& settings) = 0;

  /// Makes the kind's automatic choices, in `fitted` and in `chosen`. `train` are the rows that every
  /// fold trains on, so all folds choose alike.
  virtual void choose(Preprocessing& fitted, const Table& table, const SampleLayout& layout, const Rows& train,
                      DataSettings& chosen) const = 0;
};

/// Reads the tables of a `data` section whole.
std::unique_ptr<DataSource> load_table(DataSettings settings, const DataNeeds& needs,
                                       std::unique_ptr<TableAdapter> adapter = {});

/// What the one-hot rows of a table from `load_table` will take, which is known only once all its rows are read.
double one_hot_bytes(const DataSource& loaded);

}  // namespace lamina::tables
