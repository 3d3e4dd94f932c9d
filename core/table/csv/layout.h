#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "table/csv/records.h"
#include "table/reader.h"

namespace lamina::tables {

struct Record {
  std::vector<Cell> cells;
  /// The text from this record on, and its line.
  std::string_view from;
  int line = 0;

  /// The number of cells, less the empty ones at the end.
  std::size_t used_width() const;
  std::size_t filled_cells() const;
  /// Empty past the last cell.
  std::string_view cell(std::size_t column) const { return column < cells.size() ? cells[column].text : ""; }
};

/// How a text file holds its table, as guessed from its first rows.
struct CsvLayout {
  char delimiter = ',';
  /// Empty without a header.
  std::vector<std::string> names;
  std::size_t width = 0;
  /// The cells that a row must have: `width`, less any empty columns at the end.
  std::size_t required = 0;
  /// The first rows of data.
  std::vector<Record> sample;
  /// The text of all rows, with any empty ones before the first, and the line on which it starts.
  std::string_view body;
  int body_line = 0;
};

CsvLayout find_layout(const std::string& file, std::string_view text, const ReadOptions& options);

/// The first records of `text`, enough to guess from.
std::vector<Record> sample_records(const std::string& file, std::string_view text, char delimiter, int line);

/// `text` up to the notes under its table, such as a source or a count of the rows. `records` are its first.
std::string_view without_notes(const std::string& file, std::string_view text, const std::vector<Record>& records,
                               char delimiter, const ReadOptions& options);

/// The most frequent number of cells.
std::size_t usual_width(const std::vector<Record>& records);

char guess_delimiter(const std::string& file, std::string_view text);

/// Each column's decimal mark, by its own cells or else by those of the others. Refuses what stays ambiguous.
std::vector<char> guess_decimal_marks(const Table& table, const CsvLayout& layout);

}  // namespace lamina::tables
