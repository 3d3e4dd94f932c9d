#pragma once

// A table that stays on disk, as matrices of numbers side by side.

#include "prepare/budget.h"
#include "prepare/column_types.h"
#include "table/array/reader.h"
#include "table/disk.h"

namespace lamina::tables {

/// Neighbouring rows of a matrix.
struct Shard {
  /// The user's file, which `file` may be the cache of.
  std::string name;
  std::shared_ptr<const DiskFile> file;
  ArrayLayout layout;
  std::int64_t first_row = 0;
};

struct Matrix {
  std::vector<Shard> shards;
  /// In a converted table a missing cell is already NaN, and the first number of the first matrix is the row's line,
  /// or 0 in a source without lines.
  bool is_converted = false;

  std::int64_t columns() const { return shards.front().layout.columns; }
  const Shard& shard_of(std::int64_t row) const;
};

/// The distinct cells of a column, and the first row that holds each.
struct Dictionary {
  std::vector<std::string> words;
  Rows first_rows;
};

struct StoredColumn {
  std::string name;
  int matrix = 0;
  int place = 0;
  /// Where it is set, the numbers are places in it.
  std::shared_ptr<const Dictionary> dictionary = {};
  char decimal = '.';
  bool holds_days = false;
  /// These three are as in Column.
  bool is_categorical = false;
  bool has_literal_text = false;
  bool has_padded_numbers = false;
  /// Why the column could not be converted. That is an error only if it is used.
  std::string failure = {};
  /// It failed for having too many distinct cells, and most of its cells differ.
  bool rarely_repeats = false;
};

struct StoredTable {
  std::string name;
  std::int64_t rows = 0;
  std::vector<Matrix> matrices = {};
  std::vector<StoredColumn> columns = {};
  bool has_header = false;
  bool is_array = false;
  int appended_targets = 0;
  /// Whether the day comes before the month, according to the first column of dates that shows it.
  std::optional<bool> day_first = {};

  /// As `Table::origin`. Any other number than a row's gives the table's name alone.
  std::string origin(std::int64_t row) const;
  /// The table's names, without any cells.
  Table outline() const;
};

/// Opens a path, shards, or `{inputs, targets}` of either. An array file is read in place. Any other source is
/// converted, unless its cache is up to date.
/// `reading` has the keys of CellRules.
StoredTable open_stored(const Value& files, const ReadOptions& options, const Value& reading,
                        const Streaming& streaming);

/// Reads rows of a stored table into memory that it uses again and again. It serves one thread.
class CellReader {
 public:
  /// `columns` are the places in `stored` of the columns to read, with -1 for one that stays empty. With `rules`,
  /// numbers that stand for a missing value become NaN, and bytes become floats.
  CellReader(const StoredTable& stored, const std::vector<int>& columns, const CellRules* rules);

  /// So many rows take about a megabyte.
  std::int64_t rows_at_once() const { return rows_at_once_; }

  /// Numbers only, so a column with a dictionary gives places in that. Valid until the next call.
  const Table& read(std::span<const std::int64_t> rows);

 private:
  template <class T> void read_matrix(const Matrix& matrix, std::span<const std::int64_t> rows, std::vector<T>& cells);
  void check_places() const;

  const StoredTable& stored_;
  std::vector<int> columns_;
  const CellRules* rules_;
  /// For each matrix. Null for one that no column needs.
  std::vector<std::shared_ptr<Numbers>> cells_;
  std::vector<char> raw_;
  std::shared_ptr<Rows> rows_ = std::make_shared<Rows>();
  Table table_;
  std::int64_t rows_at_once_;
};

}  // namespace lamina::tables
