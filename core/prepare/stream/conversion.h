#pragma once

#include <array>
#include <map>

#include "prepare/stream/stored_table.h"

namespace lamina::tables {

/// The doubles are matrix 0, since each of their rows starts with its line number, and `Matrix` expects that of the
/// first.
inline constexpr int double_matrix = 0, float_matrix = 1;

struct ConvertedTable {
  std::vector<StoredColumn> columns;
  /// The number of rows in each file.
  std::vector<std::int64_t> rows;
  /// The number of columns in each matrix.
  std::array<std::int64_t, 2> widths = {1, 0};
  bool has_header = false;
  bool is_array = false;
  std::optional<bool> day_first;
  /// A larger budget would have kept more columns.
  bool has_overflowed = false;
};

/// Turns the batches of any reader into numbers. A column's first piece decides whether it is stored as
/// numbers, as days, or as places in a dictionary. What it is for is decided later, as for a table in memory.
class Conversion {
 public:
  /// Takes some rows of one matrix.
  using Sink = std::function<void(int matrix, std::string_view bytes)>;

  Conversion(std::vector<Value> paths, ReadOptions options, Value reading, std::int64_t dictionary_bytes);

  /// Returns nothing if a later piece shows that a column was stored as the wrong kind. The correction is remembered,
  /// so the caller should call it again.
  std::optional<ConvertedTable> run(const Sink& sink);

 private:
  struct Progress {
    ColumnType type = ColumnType::number;
    bool has_values = false;
    DateOrder date_order = {};
    Dictionary dictionary = {};
    WordCodes codes = {};
    std::int64_t dictionary_bytes = 0;
  };

  struct Correction {
    ColumnType type;
    /// What is wrong with the column if this does not help.
    std::string failure;
  };

  void choose_kinds(const Table& piece, TableReader& reader, ReadOptions& options);
  ColumnType kind_of(const Table& piece, int column, const ReadOptions& options) const;
  bool keeps_words(int column) const;
  /// Whether numbers would lose what these cells may mean: true and false, or a label such as `007` or `None`.
  bool needs_words(const Table& piece, int column) const;
  void require_same_columns(const Table& piece) const;
  /// Returns whether the column's kind still stands.
  bool convert(const Table& piece, int column, Column& numbers);
  Column look_up(const Table& piece, int column);
  /// Returns whether the kinds still stand.
  bool limit_dictionaries();
  void write(const Table& piece, const std::vector<Column>& numbers, const Sink& sink) const;

  std::vector<Value> paths_;
  ReadOptions options_;
  Value reading_;
  CellRules rules_;
  std::int64_t dictionary_bytes_;
  std::map<int, Correction> corrections_;
  /// Columns that began as numbers and then needed words. False for those that a dictionary turned out not to suit.
  std::map<int, bool> keeps_words_;
  /// For columns whose first dates leave the order of day and month open.
  std::map<int, bool> late_day_first_;
  // The rest is reset by each call of `run`.
  ConvertedTable converted_;
  std::vector<Progress> progress_;
  std::int64_t rows_ = 0;
};

}  // namespace lamina::tables
