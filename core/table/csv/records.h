#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lamina::tables {

/// A cell without its quotes or the spaces around it.
struct Cell {
  std::string_view text;
  /// The character that still stands before each quote within it: a quote or a backslash. 0 if it holds no quote.
  char escape = 0;

  /// As UTF-8, without the escapes.
  std::string str() const;
};

struct ColumnCell {
  std::size_t column;
  Cell cell;
};

/// Which lines without any value count as records.
enum class EmptyRows {
  none,
  /// Those that have a delimiter.
  delimited,
  /// Blank lines too, as in a table of one column, except at the end of the text.
  all,
};

/// Cuts delimited text into records, which are lines unless a quoted cell holds a line end.
class RecordReader {
 public:
  /// A space as `delimiter` stands for any run of spaces and tabs. `line` is the number of the first line of `text`.
  RecordReader(const std::string& file, std::string_view text, char delimiter, int line = 1)
      : file_(file), at_(text.data()), end_(text.data() + text.size()), delimiter_(delimiter), line_(line) {}

  /// Moves past lines that hold no cell. False at the end of the text.
  bool find_record(EmptyRows kept = EmptyRows::none);
  /// The next record's cells, valid until the next call.
  const std::vector<Cell>& read();
  /// Moves past the next record, several times faster than `read`.
  void skip();
  /// The fast path for the usual record of a large table, which has exactly `numbers.size()` cells. In the columns
  /// that `are_numbers`, a cell that is empty (NaN) or a bare number with a decimal point goes to `numbers`. Every
  /// other cell is NaN there, and is listed in `others`. False for any other record, which stays unread.
  bool read_usual(std::span<const char> are_numbers, std::span<double> numbers, std::vector<ColumnCell>& others);

  std::string_view rest() const { return {at_, end_}; }
  int line() const { return line_; }

 private:
  bool is_padding(char letter) const { return letter == ' ' || (letter == '\t' && delimiter_ != '\t'); }
  bool ends_cell(char letter) const {
    return letter == delimiter_ || letter == '\n' || letter == '\r' || (letter == '\t' && delimiter_ == ' ');
  }
  void skip_padding();
  Cell read_cell(std::size_t column);
  Cell plain_cell(std::size_t column);
  Cell quoted_cell(std::size_t column);
  /// Where the cell ends if the quote at `quote` closes it. Null if more text follows that quote.
  const char* end_after(const char* quote) const;
  /// The closing quote of a cell on one line whose quotes have a backslash before them, as R writes them. Or null.
  const char* backslashed_close(std::string_view inside) const;
  [[noreturn]] void refuse(const std::string& cause) const;

  const std::string& file_;
  const char* at_;
  const char* end_;
  char delimiter_;
  int line_;
  std::vector<Cell> cells_;
};

}  // namespace lamina::tables
