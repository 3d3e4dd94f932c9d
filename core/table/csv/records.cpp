#include "table/csv/records.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>

#include "base/error.h"
#include "table/limits.h"
#include "table/text.h"

namespace lamina::tables {

namespace {

constexpr auto npos = std::string_view::npos;

/// Returns the end of the number at `at`, or `at` where there is none. Up to 15 digits and their power of ten are both
/// exact in a double, so one division rounds as from_chars does, in a third of its time.
const char* scan_number(const char* at, const char* end, double& value) {
  static constexpr double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                      1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  constexpr std::ptrdiff_t longest = 18;
  if (end - at > longest + 1) {
    const bool negative = *at == '-';
    const char* first = at + negative;
    const char* next = first;
    std::int64_t digits = 0;
    const auto take_digits = [&] {
      for (; next < first + longest - 1 && is_digit(*next); ++next) digits = digits * 10 + (*next - '0');
    };
    take_digits();
    const bool has_point = *next == '.';
    const char* fraction = next += has_point;
    take_digits();
    const auto count = next - first - has_point;
    if (count >= 1 && count <= 15 && *next != 'e' && *next != 'E') {
      value = static_cast<double>(digits) / powers[next - fraction] * (1 - 2 * negative);
      return next;
    }
  }
  const auto [stop, status] = std::from_chars(at, end, value);
  return status == std::errc() ? stop : at;
}

}  // namespace

std::string Cell::str() const {
  if (escape == 0) return clean_text(text);
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == escape && text.substr(i + 1).starts_with('"')) ++i;
    plain += text[i];
  }
  return clean_text(plain);
}

bool RecordReader::find_record(EmptyRows kept) {
  // NUL and Ctrl-Z pad the end of some exports.
  const auto is_filler = [&](char letter) {
    return letter == delimiter_ || letter == ' ' || letter == '\t' || letter == '\0' || letter == '\x1A';
  };
  const auto is_content = [&](char letter) { return !is_filler(letter) && letter != '\n' && letter != '\r'; };
  for (; at_ != end_; ++line_) {
    const char* next = at_;
    bool several_cells = false;
    while (next != end_ && (is_filler(*next) || std::string_view(next, end_).starts_with("\"\""))) {
      several_cells |= *next == delimiter_;
      next += *next == '"' ? 2 : 1;
    }
    // A lone "" is how a table of one column writes a missing value.
    const bool blank = (next == end_ || *next == '\n' || *next == '\r') && (several_cells || *at_ != '"');
    if (!blank && !rest().starts_with("```")) return true;
    if (blank && kept != EmptyRows::none && several_cells && delimiter_ != ' ') return true;
    if (blank && kept == EmptyRows::all && std::find_if(next, end_, is_content) != end_) return true;
    at_ += first_line(rest()).size();
  }
  return false;
}

const std::vector<Cell>& RecordReader::read() {
  cells_.clear();
  for (skip_padding();;) {
    const Cell cell = read_cell(cells_.size());
    if (cells_.size() == max_columns) refuse(fmt::format("This row is past the limit of {} columns.", max_columns));
    cells_.push_back(cell);
    skip_padding();
    if (at_ == end_ || *at_ == '\n' || *at_ == '\r') break;
    if (delimiter_ != ' ') ++at_;
    skip_padding();
  }
  if (at_ != end_) at_ += rest().starts_with("\r\n") ? 2 : 1;
  ++line_;
  return cells_;
}

void RecordReader::skip() {
  const std::string_view line = first_line(rest());
  if (line.find('"') != npos) {
    read();
  } else {
    at_ += line.size();
    ++line_;
  }
}

bool RecordReader::read_usual(std::span<const char> are_numbers, std::span<double> numbers,
                              std::vector<ColumnCell>& others) {
  const auto give_up = [this, start = at_, line = line_] {
    at_ = start;
    line_ = line;
    return false;
  };
  others.clear();
  const char* at = at_;
  for (std::size_t column = 0; column < numbers.size(); ++column) {
    if (column > 0 && (at == end_ || *at++ != delimiter_)) return give_up();
    if (are_numbers[column] != 0) {
      numbers[column] = std::numeric_limits<double>::quiet_NaN();
      const char* stop = scan_number(at, end_, numbers[column]);
      if (stop != end_ && ends_cell(*stop) && (stop != at || delimiter_ != ' ')) {
        at = stop;
        continue;
      }
    }
    numbers[column] = std::numeric_limits<double>::quiet_NaN();
    at_ = at;
    skip_padding();
    others.push_back({column, read_cell(column)});
    at = at_;
    // Spaces at the end of a line start no cell.
    if (delimiter_ == ' ' && others.back().cell.text.empty()) return give_up();
  }
  if (at == end_ || (*at != '\n' && *at != '\r')) return give_up();
  at_ = at + (std::string_view(at, end_).starts_with("\r\n") ? 2 : 1);
  ++line_;
  return true;
}

void RecordReader::skip_padding() {
  while (at_ != end_ && is_padding(*at_)) ++at_;
}

Cell RecordReader::read_cell(std::size_t column) {
  return at_ != end_ && *at_ == '"' ? quoted_cell(column) : plain_cell(column);
}

Cell RecordReader::plain_cell(std::size_t column) {
  const char* begin = at_;
  const char* end = begin;
  const char* limit = begin + std::min<std::ptrdiff_t>(end_ - begin, max_cell_bytes + 1);
  while (end != limit && !ends_cell(*end)) ++end;
  if (end - begin > max_cell_bytes)
    refuse(fmt::format("The cell of column {} is past the limit of {} bytes.", column, max_cell_bytes));
  at_ = end;
  while (end != begin && is_padding(end[-1])) --end;
  return {{begin, end}};
}

const char* RecordReader::end_after(const char* quote) const {
  const char* after = quote + 1;
  while (after != end_ && !ends_cell(*after) && is_padding(*after)) ++after;
  return after == end_ || ends_cell(*after) ? after : nullptr;
}

const char* RecordReader::backslashed_close(std::string_view inside) const {
  const std::string_view line = first_line(inside);
  std::size_t close = line.find('"');
  while (close != npos && line[close - 1] == '\\') close = line.find('"', close + 1);
  return close != npos && end_after(&line[close]) != nullptr ? &line[close] : nullptr;
}

Cell RecordReader::quoted_cell(std::size_t column) {
  const std::string_view inside = rest().substr(1, max_cell_bytes + 2);
  const std::size_t first = inside.find('"');
  std::size_t close = first;
  while (close != npos && inside.substr(close, 2) == "\"\"") close = inside.find('"', close + 2);
  if (first != npos && first > 0 && inside[first - 1] == '\\') {
    // The backslash is an escape only if doubled quotes do not make a whole cell, and escaped ones do. So a path
    // that ends in a backslash is still read.
    const bool is_doubled = close != first && close < first_line(inside).size() && end_after(&inside[close]) != nullptr;
    if (const char* quote = is_doubled ? nullptr : backslashed_close(inside)) {
      at_ = end_after(quote);
      return {{inside.data(), quote}, '\\'};
    }
  }
  if (close > max_cell_bytes) {
    refuse(fmt::format("The quote that opens column {} is not closed within {} bytes, the limit for a cell.", column,
                       max_cell_bytes));
  }
  const std::string_view text = inside.substr(0, close);
  int line_ends = 0;
  for (std::size_t i = 0; i < close; ++i) line_ends += text[i] == '\n' || (text[i] == '\r' && inside[i + 1] != '\n');
  const char* after = end_after(&inside[close]);
  if (after == nullptr) {
    // Text that merely starts with a quoted word.
    if (line_ends == 0) return plain_cell(column);
    refuse(fmt::format("The quote that opens column {} is not closed at the end of its cell.", column));
  }
  at_ = after;
  line_ += line_ends;
  return {text, close == first ? '\0' : '"'};
}

void RecordReader::refuse(const std::string& cause) const { throw InputError({file_, line_}, cause); }

}  // namespace lamina::tables
