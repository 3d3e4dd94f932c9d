#pragma once

#include "prepare/schema.h"
#include "prepare/stream/row_reader.h"

namespace lamina::tables {

/// A sorted list of a table's rows. It is kept on disk, unless it is simply the table's first rows.
class RowList {
 public:
  std::int64_t count() const { return count_; }

  void add(std::int64_t row);
  /// Must follow the last `add`.
  void finish();

  /// Appends a range of the list's entries to `rows`. Any thread may call it.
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

/// Gives each part exactly the rows that `split_rows` would for the same table in memory, but sorts on disk.
StoredSplit split_stored(const InterpretedTable& table, const Schema& schema, const DataSettings& settings);

}  // namespace lamina::tables
