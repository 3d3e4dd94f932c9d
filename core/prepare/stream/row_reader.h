#pragma once

// A stored table with its columns where the training table has them, and meaning what they mean there.

#include <map>

#include "prepare/stream/stored_table.h"

namespace lamina::tables {

/// A numeric column's values, each with the first row that holds it.
using Distinct = std::map<double, std::int64_t>;

/// The distinct values of each column, up to `most` + 1 of them. It stops reading once every column has that many.
std::vector<Distinct> find_distinct(const StoredTable& stored, const std::vector<int>& columns, const CellRules& rules,
                                    std::size_t most);

struct Meaning {
  /// In the stored table, or -1 for a column that is not needed.
  int column = -1;
  ColumnType type = ColumnType::number;
  bool is_label = false;
  /// For a later file, the training file's categories.
  std::shared_ptr<const Words> known = {};
  /// For categories that are stored as plain numbers, without a dictionary: the distinct numbers, sorted.
  std::vector<double> values = {};
  /// What each of `values` stands for, or each word of the column's dictionary. Empty for plain numbers.
  Column entries = {};
};

struct InterpretedTable {
  /// Fills in the `values` and `entries` of each of `wanted`. `known` holds complete results of `find_distinct`, by
  /// column, which saves reading those columns again.
  InterpretedTable(std::shared_ptr<const StoredTable> table, std::vector<Meaning> wanted, const Value& reading,
                   const Streaming& streaming, std::map<int, Distinct> known = {});

  std::shared_ptr<const StoredTable> stored;
  std::vector<Meaning> meanings;
  CellRules rules;
};

/// Gives rows as `apply_schema` and `align` leave them, in memory that it uses again. It serves one thread.
class RowReader {
 public:
  /// Where only a RowEncoder reads the rows, their Words need no text.
  enum class Text { with, without };

  /// With `only`, all other columns stay empty.
  RowReader(const InterpretedTable& table, Text text, const std::vector<int>& only = {});

  std::int64_t rows_at_once() const { return cells_.rows_at_once(); }

  /// Valid until the next call.
  const Table& read(std::span<const std::int64_t> rows);

 private:
  struct Translation {
    int column;
    std::shared_ptr<Words> words;
    std::shared_ptr<Numbers> numbers;
  };

  const InterpretedTable& source_;
  CellReader cells_;
  Table table_;
  std::vector<Translation> translations_;
};

/// The rows of a range, one by one.
Rows rows_of(RowRange range);

}  // namespace lamina::tables
