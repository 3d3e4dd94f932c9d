#pragma once

#include "table/array/arrays.h"

namespace lamina::tables {

/// Delimited text, from its first row to its last.
class TextRows {
 public:
  virtual ~TextRows() = default;

  virtual std::size_t bytes_left() const = 0;
  /// Stops at whichever limit comes first.
  virtual Table read(std::int64_t most_rows, std::size_t most_bytes) = 0;
  /// By the first rows: whether a float keeps what tells the column's values apart.
  virtual bool suits_float(std::size_t column) const = 0;
};

/// The arguments are those of `read_csv`, and must outlive the result. Each reading obeys `options` as they then are.
std::unique_ptr<TextRows> open_csv(const FileBytes& file, std::string_view text, const ReadOptions& options);

/// A table file that is read a piece at a time, each as `read_table` would read a file of those rows.
class TablePieces {
 public:
  /// `options` must outlive it.
  TablePieces(FileBytes file, const ReadOptions& options);
  TablePieces(const TablePieces&) = delete;
  TablePieces& operator=(const TablePieces&) = delete;

  /// Null, or else why the file can only be read whole, to follow its name.
  const char* obstacle() const { return obstacle_; }
  bool is_text() const { return text_ != nullptr; }
  bool suits_float(int column) const { return text_->suits_float(column); }

  bool is_done() const { return text_ ? text_->bytes_left() == 0 : next_row_ == array_->rows; }
  double share_read() const;

  /// A few megabytes, and at most `most_rows`.
  Table next(std::int64_t most_rows);
  /// As many as there are of the next `rows`.
  Table next_exactly(std::int64_t rows);

 private:
  FileBytes file_;
  const char* obstacle_ = nullptr;
  std::unique_ptr<TextRows> text_;
  std::optional<ArrayLayout> array_;
  std::int64_t next_row_ = 0;
};

}  // namespace lamina::tables
