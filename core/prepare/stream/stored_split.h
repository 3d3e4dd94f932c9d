#pragma once

#include "prepare/schema.h"
#include "prepare/stream/row_reader.h"

namespace lamina::tables {

/// Rising rows of a table. Unless they are simply its first ones, they are kept on disk.
class RowList {
 public:
  std::int64_t count() const { return count_; }

  void add(std::int64_t row);
  /// Must follow the last `add`.
  void finish();

  /// Appends those at some places of the list. Any thread may call it.
  void append_to(Rows& rows, RowRange places) const;

 private:
  std::int64_t count_ = 0;
  std::shared_ptr<ScratchFile> file_;
};

struct StoredSplit {
  RowList train, validation, test;
};

/// The rows that have every target. Tells the user of the others.
RowList labelled_rows(const InterpretedTable& table, const Preprocessing& preprocessing);

/// The very rows that `split_rows` gives each part of the same table in memory, by sorting on disk.
StoredSplit split_stored(const InterpretedTable& table, const Schema& schema, const DataSettings& settings);

}  // namespace lamina::tables
