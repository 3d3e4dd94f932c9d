#include "table/workbook/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/log.h"
#include "table/cells.h"
#include "table/csv/reader.h"
#include "table/csv/records.h"
#include "table/text.h"
#include "table/workbook/workbook.h"

namespace lamina::tables {
namespace {

/// Excel's own limits.
constexpr std::int64_t most_sheet_rows = 1 << 20, most_sheet_columns = 1 << 14;

std::string in_csv_quotes(std::string_view text) {
  if (text.empty()) return "";
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

/// Excel keeps times to the millisecond. What lies beyond that in a serial number is rounding.
double whole_milliseconds(double days) { return std::round(days * 86'400'000) / 86'400'000; }

/// Turns the XML of one sheet into comma-separated text.
class SheetText {
 public:
  SheetText(std::string name, const Workbook& workbook, char decimal)
      : name_(std::move(name)), workbook_(workbook), decimal_(decimal) {}

  /// Empty for a sheet without cells. Every row has the same width, and stands on the line of its number.
  std::vector<std::uint8_t> read(const FileBytes& part) {
    parse_xml(
        part, [&](const XmlElement& element) { start(element); },
        [&](std::string_view name, std::string_view text) { end(name, text); });
    std::vector<std::uint8_t> text;
    std::int64_t number = 1;
    for (const Row& row : rows_) {
      for (; number < row.number; ++number) {
        text.insert(text.end(), right_ - left_, ',');
        text.push_back('\n');
      }
      text.insert(text.end(), row.left - left_, ',');
      text.insert(text.end(), row.text.begin(), row.text.end());
      text.insert(text.end(), right_ - row.right, ',');
      text.push_back('\n');
      ++number;
    }
    return text;
  }

 private:
  /// The cells from column `left` to column `right`.
  struct Row {
    std::int64_t number, left, right;
    std::string text;
  };

  struct OpenCell {
    std::string type;
    Style style = {};
    bool has_formula = false;
    std::string value = {};
  };

  void start(const XmlElement& element) {
    inline_text_.start(element.name);
    if (element.name == "row") {
      const std::int64_t number = parse_count(element["r"]).value_or(row_ + 1);
      if (number <= row_ || number > most_sheet_rows)
        refuse(fmt::format("is followed by row {}. Rows must rise, to at most {}", number, most_sheet_rows));
      row_ = number;
      column_ = 0;
    } else if (element.name == "c") {
      move_to(element["r"]);
      const std::size_t style = parse_count(element["s"]).value_or(0);
      cell_ = {std::string(element["t"]), style < workbook_.styles.size() ? workbook_.styles[style] : Style{}};
    }
  }

  void end(std::string_view name, std::string_view text) {
    inline_text_.end(name, text);
    if (name == "f") cell_.has_formula = true;
    if (name == "v") cell_.value = text;
    if (name == "is") cell_.value = inline_text_.take();
    if (name == "c") add(spelling());
  }

  /// A cell without a reference, such as B7, follows the one before it.
  void move_to(std::string_view reference) {
    std::int64_t column = 0;
    for (const char letter : reference.substr(0, 4)) {
      if (letter >= 'A' && letter <= 'Z') column = column * 26 + (letter - 'A' + 1);
    }
    if (column == 0) column = column_ + 1;
    if (row_ == 0 || column <= column_ || column > most_sheet_columns)
      refuse(fmt::format("is followed by column {}. Columns must rise, to at most {}", column, most_sheet_columns));
    column_ = column;
  }

  std::string spelling() const {
    const std::string& value = cell_.value;
    if (cell_.type == "str") return in_csv_quotes(unescaped(value));
    if (value.empty() && cell_.has_formula)
      refuse("holds a formula that was never calculated. Open the workbook in a spreadsheet, and save it");
    if (value.empty()) return "";
    if (cell_.type == "b") return value == "0" || value == "false" ? "false" : "true";
    if (cell_.type == "s") {
      const auto index = parse_count(trim(value));
      if (!index || *index >= std::ssize(workbook_.shared_strings)) refuse("refers to a text that the workbook lacks");
      return in_csv_quotes(workbook_.shared_strings[index.value_or(0)]);
    }
    if (!cell_.type.empty() && cell_.type != "n") return in_csv_quotes(value);
    const std::optional<double> number = parse_number(value, '.');
    if (!number) refuse("should be a number, but holds " + in_quotes(value));
    return number_spelling(number.value_or(0));
  }

  std::string number_spelling(double number) const {
    const auto [shown, digits] = cell_.style;
    if (shown != Shown::number && number >= 0 && number < 1 && !(number == 0 && shown == Shown::date)) {
      const std::int64_t seconds = std::llround(number * 86'400);
      return fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    if (shown != Shown::number) {
      // The count from 1900 takes that year for a leap year.
      const double first_of_1970 = workbook_.counts_from_1904 ? 24'107 : number > 0 && number < 60 ? 25'568 : 25'569;
      return date_text(whole_milliseconds(number - first_of_1970));
    }
    std::string text = is_long_integer(cell_.value) ? cell_.value : number_text(number);
    if (text.size() < digits && std::ranges::all_of(text, is_digit)) text.insert(0, digits - text.size(), '0');
    std::ranges::replace(text, '.', decimal_);
    return decimal_ == ',' ? in_csv_quotes(text) : text;
  }

  void add(const std::string& text) {
    if (text.empty()) return;
    if (rows_.empty() || rows_.back().number != row_) rows_.push_back({row_, column_, column_, ""});
    Row& row = rows_.back();
    row.text.append(column_ - row.right, ',') += text;
    row.right = column_;
    left_ = std::min(left_, column_);
    right_ = std::max(right_, column_);
    bytes_ += std::ssize(text);
    // A few bytes of XML can name a far cell, or a long shared text.
    if (row_ * (right_ - left_ + 1) > max_implied_cells || bytes_ > 4 * max_implied_cells)
      refuse(fmt::format("takes the sheet past the limit of {} cells or 2 GB of text", max_implied_cells));
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    std::string letters;
    for (std::int64_t rest = column_; rest > 0; rest = (rest - 1) / 26)
      letters.insert(letters.begin(), static_cast<char>('A' + (rest - 1) % 26));
    throw InputError({name_}, fmt::format("{} {}{} {}.", letters.empty() ? "Row" : "Cell", letters, row_, cause));
  }

  std::string name_;
  const Workbook& workbook_;
  char decimal_;
  std::vector<Row> rows_;
  std::int64_t left_ = most_sheet_columns, right_ = 0, bytes_ = 0;
  /// The place of the cell that is being read. Both count from 1.
  std::int64_t row_ = 0, column_ = 0;
  OpenCell cell_;
  RichText inline_text_;
};

/// Whether a cell near the top of a sheet is a column's name that the config or the model has.
bool has_known_name(std::string_view text, const ReadOptions& options) {
  const std::string file;
  std::unordered_set<std::string> known;
  for (const std::string& name : options.known_names) known.insert(fold_name(name));
  RecordReader reader(file, text, ',');
  try {
    for (int row = 0; row < 100 && reader.find_record(); ++row) {
      if (std::ranges::any_of(reader.read(), [&](const Cell& cell) { return known.contains(fold_name(cell.str())); }))
        return true;
    }
  } catch (const InputError&) {
    // The error comes again, with its place, if this sheet is read.
  }
  return false;
}

}  // namespace

Table read_workbook(const FileBytes& file, const ZipArchive& archive, ReadOptions options) {
  const Workbook workbook(archive);
  if (workbook.sheets.empty()) throw InputError({file.name()}, "This file is an Office document, but has no sheets.");
  std::vector<std::string> names;
  for (const Sheet& sheet : workbook.sheets) names.push_back(sheet.name);
  const std::string& wanted = file.member();
  options.delimiter = ',';
  options.decimal = options.decimal.value_or('.');
  std::optional<FileBytes> chosen;
  for (const Sheet& sheet : workbook.sheets) {
    if (wanted.empty() ? sheet.is_hidden : fold_case(sheet.name) != fold_case(wanted)) continue;
    const std::string name = names.size() > 1 ? file.name() + ":" + printable(sheet.name) : file.name();
    const FileBytes text(name, SheetText(name, workbook, *options.decimal).read(archive.extract(sheet.part)));
    if (text.size() == 0 && wanted.empty()) continue;
    const bool suits = options.known_names.empty() || has_known_name(text.read().bytes, options);
    if (suits || !chosen) chosen = text;
    if (suits) break;
  }
  if (!chosen) {
    throw InputError({file.name()}, fmt::format("It has no sheet {}. Its sheets are {}.",
                                                wanted.empty() ? "that is shown and has cells" : in_quotes(wanted),
                                                some_of(names, 20)));
  }
  if (names.size() > 1 && wanted.empty()) {
    notice(fmt::format("{}: Read the sheet '{}', of {}. A path such as '{}' names one.", file.name(),
                       chosen->name().substr(file.name().size() + 1), some_of(names, 10), chosen->name()));
  }
  return open_csv(*chosen, 0, options)->read();
}

}  // namespace lamina::tables
