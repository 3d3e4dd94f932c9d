#include "table/workbook/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_set>

#include "base/log.h"
#include "table/cells.h"
#include "table/csv/reader.h"
#include "table/csv/records.h"
#include "table/text.h"
#include "table/workbook/workbook.h"
#include "table/workbook/xml.h"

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

/// The column of a reference, counted from 1, so 2 for B7. It is 0 if there are no letters.
std::int64_t column_of(std::string_view reference) {
  std::int64_t column = 0;
  for (const char letter : reference.substr(0, 4)) {
    if (letter >= 'A' && letter <= 'Z') column = column * 26 + (letter - 'A' + 1);
  }
  return column;
}

std::int64_t row_of(std::string_view reference) {
  return parse_count(reference.substr(std::min(reference.find_first_of("0123456789"), reference.size()))).value_or(0);
}

std::string cell_name(std::int64_t row, std::int64_t column) {
  std::string letters;
  for (std::int64_t rest = column; rest > 0; rest = (rest - 1) / 26)
    letters.insert(letters.begin(), static_cast<char>('A' + (rest - 1) % 26));
  return fmt::format("{} {}{}", letters.empty() ? "Row" : "Cell", letters, row);
}

/// The last row of each run of merged cells within one column, by its first row and its column.
using Merges = std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t>;

/// A sheet lists its merges after its cells, so they need a pass of their own.
Merges find_merges(const FileBytes& part) {
  Merges merges;
  if (part.read().bytes.find("mergeCell ") == std::string_view::npos) return merges;
  parse_xml(part, [&](const XmlElement& element) {
    if (element.name != "mergeCell") return;
    const std::string_view range = element["ref"];
    const std::string_view first = range.substr(0, range.find(':')), last = range.substr(range.find(':') + 1);
    if (column_of(first) == column_of(last)) merges[{row_of(first), column_of(first)}] = row_of(last);
  });
  return merges;
}

/// Turns the XML of one sheet into comma-separated text.
class SheetText {
 public:
  SheetText(std::string name, const Workbook& workbook, char decimal)
      : name_(std::move(name)), workbook_(workbook), decimal_(decimal) {}

  /// Empty for a sheet without cells. Every row has the same width, and none is left out.
  std::vector<std::uint8_t> read(const FileBytes& part) {
    merges_ = find_merges(part);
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

  /// Turns lines of the text into the sheet's rows. They differ after a cell that has several lines.
  void number_rows(std::vector<std::int32_t>& lines) const {
    std::int64_t extra = 0;
    auto row = rows_.begin();
    for (std::int32_t& line : lines) {
      for (; row != rows_.end() && row->number + extra < line; ++row) extra += std::ranges::count(row->text, '\n');
      line -= static_cast<std::int32_t>(extra);
    }
  }

  void warn_of_unclear_commas() const {
    if (!unclear_comma_.empty() && !shows_point_) warn(unclear_comma_);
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

  /// A merged cell counts for each of its rows, as the groups of a pivot table or of pandas' index do.
  struct MergedCell {
    std::int64_t last_row;
    std::string text;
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
    if (name == "c") end_cell();
    if (name == "row" && !rows_.empty() && rows_.back().number == row_) add_merged_up_to(most_sheet_columns);
  }

  void end_cell() {
    const std::string text = spelling();
    if (text.empty()) return;
    add_merged_up_to(column_ - 1);
    add(column_, text);
    if (const auto merge = merges_.find({row_, column_}); merge != merges_.end())
      merged_[column_] = {merge->second, text};
    if (text.starts_with('"') && decimal_ == '.') weigh_commas(std::string_view(text).substr(1, text.size() - 2));
  }

  void add_merged_up_to(std::int64_t column) {
    auto cell = merged_.upper_bound(!rows_.empty() && rows_.back().number == row_ ? rows_.back().right : 0);
    while (cell != merged_.end() && cell->first <= column) {
      const bool has_ended = cell->second.last_row < row_;
      if (!has_ended) add(cell->first, cell->second.text);
      cell = has_ended ? merged_.erase(cell) : std::next(cell);
    }
  }

  /// Looks for the decimal mark of numbers that were saved as text. True numbers have no mark, so they give no hint.
  void weigh_commas(std::string_view text) {
    if (shows_point_ || text.find_first_of(".,") == std::string_view::npos) return;
    const std::optional<double> by_point = parse_number(text, '.'), by_comma = parse_number(text, ',');
    shows_point_ = by_point && !by_comma;
    if (!by_point || !by_comma || text.find(',') == std::string_view::npos || !unclear_comma_.empty()) return;
    unclear_comma_ = fmt::format(
        "{}: {} holds the text {}, which is read as {}. Set data.decimal to ',' if its comma starts a fraction, or "
        "else to '.'.",
        name_, cell_name(row_, column_), in_quotes(text), number_text(*by_point));
  }

  /// A cell without a reference, such as B7, follows the one before it.
  void move_to(std::string_view reference) {
    std::int64_t column = column_of(reference);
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
      const std::int64_t seconds = std::llround(number * seconds_in_day);
      return fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    if (shown != Shown::number) {
      // Excel wrongly takes 1900 for a leap year, which shifts the dates before March 1900 by a day.
      const double first_of_1970 = workbook_.counts_from_1904 ? 24'107 : number > 0 && number < 60 ? 25'568 : 25'569;
      return date_text(whole_milliseconds(number - first_of_1970));
    }
    std::string text = is_long_integer(cell_.value) ? cell_.value : number_text(number);
    if (text.size() < digits && std::ranges::all_of(text, is_digit)) text.insert(0, digits - text.size(), '0');
    std::ranges::replace(text, '.', decimal_);
    return decimal_ == ',' ? in_csv_quotes(text) : text;
  }

  void add(std::int64_t column, const std::string& text) {
    if (rows_.empty() || rows_.back().number != row_) rows_.push_back({row_, column, column, ""});
    Row& row = rows_.back();
    if (column <= row.right && !row.text.empty()) refuse("lies outside its row");
    row.text.append(column - row.right, ',') += text;
    row.right = column;
    left_ = std::min(left_, column);
    right_ = std::max(right_, column);
    bytes_ += std::ssize(text);
    // A few bytes of XML can name a far cell, or a long shared text.
    if (row_ * (right_ - left_ + 1) > max_implied_cells || bytes_ > 4 * max_implied_cells)
      refuse(fmt::format("takes the sheet past the limit of {} cells or 2 GB of text", max_implied_cells));
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw InputError({name_}, fmt::format("{} {}.", cell_name(row_, column_), cause));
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
  Merges merges_;
  /// The merged cells that may reach into the current row, by their column.
  std::map<std::int64_t, MergedCell> merged_;
  /// The warning for the first text such as 1,234, and whether any other text has a decimal point for sure.
  std::string unclear_comma_;
  bool shows_point_ = false;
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
  const bool knows_decimal = options.decimal.has_value();
  options.decimal = options.decimal.value_or('.');
  std::optional<FileBytes> chosen;
  std::unique_ptr<SheetText> chosen_cells;
  for (const Sheet& sheet : workbook.sheets) {
    if (wanted.empty() ? sheet.is_hidden : fold_case(sheet.name) != fold_case(wanted)) continue;
    const std::string name = names.size() > 1 ? file.name() + ":" + printable(sheet.name) : file.name();
    auto cells = std::make_unique<SheetText>(name, workbook, *options.decimal);
    const FileBytes text(name, cells->read(archive.extract(sheet.part)));
    if (text.size() == 0 && wanted.empty()) continue;
    const bool suits = options.known_names.empty() || has_known_name(text.read().bytes, options);
    if (suits || !chosen) {
      chosen = text;
      chosen_cells = std::move(cells);
    }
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
  if (!knows_decimal) chosen_cells->warn_of_unclear_commas();
  Table table = open_csv(*chosen, 0, options)->read();
  chosen_cells->number_rows(table.lines);
  return table;
}

}  // namespace lamina::tables
