#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "table/table.h"

namespace lamina::tables {

/// Makes a Column from typed cells. It holds numbers for as long as all cells are numbers, or all are dates. Otherwise
/// it holds each cell as a text file would spell it, so that the column's type is then judged as in such a file.
class ColumnBuilder {
 public:
  enum class Holds { numbers, days, words };

  /// `decimal` is the mark of the numbers among the source's texts. True numbers that join them are spelt with it too.
  explicit ColumnBuilder(Holds holds = Holds::numbers, char decimal = '.') : holds_(holds), decimal_(decimal) {}

  std::int64_t rows() const { return holds_ == Holds::words ? std::ssize(words_.codes) : std::ssize(numbers_); }

  void add_missing();
  /// NaN is a missing cell.
  void add_number(double number);
  /// Days since 1970.
  void add_day(double days);
  void add_boolean(bool flag) { add_text(flag ? "true" : "false"); }
  void add_text(std::string_view text);

  /// An integer that a double cannot tell from its neighbours is kept as text, since it is likely to be a code.
  template <std::integral Integer> void add_integer(Integer integer) {
    const auto number = static_cast<double>(integer);
    number > -0x1p53 && number < 0x1p53 ? add_number(number) : add_text(std::to_string(integer));
  }

  /// Sets the cells of `column`, and leaves its name.
  void finish(Column& column) &&;

 private:
  void add(double value, Holds kind);
  std::string spelling_of(double value, Holds kind) const;
  void add_word(std::string_view word);
  void turn_into_words();

  Holds holds_;
  char decimal_;
  std::vector<double> numbers_;
  Words words_;
  WordCodes codes_;
};

/// Makes every cell of `column` missing, and sets its `unusable` to `what`, such as "lists".
void mark_unusable(Column& column, std::string what);

}  // namespace lamina::tables
