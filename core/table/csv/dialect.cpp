#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "table/cells.h"
#include "table/csv/layout.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

/// A very wide table is guessed from fewer records.
bool wants_more(const std::vector<Record>& records, std::size_t cells, std::size_t most) {
  return records.size() < (cells < 100'000 ? most : 20);
}

/// How well a delimiter explains the first records.
struct DelimiterScore {
  char delimiter = ',';
  std::size_t width = 1;
  /// The share of records that have `width` cells, or 0 if that is one cell.
  double regular = 0;
  /// The share of cells that are numbers.
  double numeric = 0;
  /// Every comma in a cell stands within a number.
  bool commas_in_numbers = true;
  /// Some cell holds several numbers with spaces between them, which suggests that spaces are the true delimiter.
  bool has_runs_of_numbers = false;
};

bool is_run_of_numbers(const std::string& file, std::string_view cell) {
  if (cell.find(' ') == std::string_view::npos || cell.find('"') != std::string_view::npos) return false;
  const auto is_value = [](const Cell& part) { return parse_number(part.text, '.') || is_missing(part.text); };
  const std::vector<Cell> parts = RecordReader(file, cell, ' ').read();
  const auto values = std::ranges::count_if(parts, is_value);
  // A date or an address has up to two numbers beside its words.
  return values == std::ssize(parts) || (values > 2 && 2 * values > std::ssize(parts) && !is_typed(cell));
}

DelimiterScore try_delimiter(const std::string& file, std::string_view text, char delimiter) {
  std::vector<Record> records;
  RecordReader reader(file, text, delimiter);
  try {
    for (std::size_t cells = 0; wants_more(records, cells, 100) && reader.find_record();) {
      records.push_back({reader.read(), {}});
      cells += records.back().cells.size();
    }
  } catch (const InputError&) {
    // A wrong delimiter can make sound text look broken. With the right one, the error comes again when the file is
    // read.
    const auto count = std::ranges::count(first_line(reader.rest()), delimiter);
    if (records.empty()) return {delimiter, 1, count > 0 ? 0.5 : 0};
  }
  DelimiterScore score{delimiter, usual_width(records)};
  if (score.width < 2) return score;
  for (const Record& record : records) score.regular += record.cells.size() == score.width;
  score.regular /= static_cast<double>(records.size());
  // The very last record may be a note.
  const Record& last = *std::find_if(records.rbegin(), records.rend(),
                                     [&](const Record& record) { return record.cells.size() == score.width; });
  for (const Cell& cell : last.cells) {
    const bool is_number = parse_number(cell.text, '.') || parse_number(cell.text, ',');
    score.numeric += is_number;
    score.has_runs_of_numbers |= !is_number && is_run_of_numbers(file, cell.text);
    if (cell.text.find(',') != std::string_view::npos) score.commas_in_numbers &= is_number && cell.text.back() != ',';
  }
  score.numeric /= static_cast<double>(score.width);
  return score;
}

/// What a column's cells say about its decimal mark.
struct Evidence {
  int point = 0;
  int comma = 0;
  /// The first record whose cell, such as 1,234, is a number either way, but not the same one.
  const Record* ambiguous = nullptr;
  int numbers = 0;
  int words = 0;
};

Evidence weigh(const std::vector<Record>& sample, std::size_t column) {
  Evidence evidence;
  for (const Record& record : sample) {
    const std::string_view cell = record.cell(column);
    if (is_missing(cell)) continue;
    const auto by_point = parse_number(cell, '.');
    const auto by_comma = parse_number(cell, ',');
    ++(by_point || by_comma ? evidence.numbers : evidence.words);
    evidence.point += by_point && !by_comma;
    evidence.comma += by_comma && !by_point;
    if (by_point && by_comma && *by_point != *by_comma && evidence.ambiguous == nullptr) evidence.ambiguous = &record;
  }
  return evidence.words > evidence.numbers ? Evidence{} : evidence;
}

}  // namespace

std::vector<Record> sample_records(const std::string& file, std::string_view text, char delimiter, int line) {
  std::vector<Record> records;
  RecordReader reader(file, text, delimiter, line);
  std::size_t cells = 0;
  while (wants_more(records, cells, 1000) && reader.find_record()) {
    Record record{{}, reader.rest(), reader.line()};
    record.cells = reader.read();
    cells += record.cells.size();
    records.push_back(std::move(record));
  }
  return records;
}

std::size_t usual_width(const std::vector<Record>& records) {
  std::map<std::size_t, int> counts;
  for (const Record& record : records) ++counts[record.cells.size()];
  std::size_t usual = 0;
  int most = 0;
  for (const auto& [width, count] : counts) {
    if (count >= most) usual = width;
    most = std::max(most, count);
  }
  return usual;
}

char guess_delimiter(const std::string& file, std::string_view text) {
  DelimiterScore best;
  // The comma comes last, since it may also be the decimal mark of every row.
  for (const char delimiter : {'\t', ';', '|', ','}) {
    const DelimiterScore score = try_delimiter(file, text, delimiter);
    if (score.regular > best.regular) best = score;
  }
  const DelimiterScore spaces = try_delimiter(file, text, ' ');
  const bool nothing_else = best.regular < 0.5 && spaces.regular > std::max(0.5, best.regular) && spaces.numeric > 0;
  const bool uneven_tabs = best.delimiter == '\t' && spaces.width == best.width && spaces.regular > best.regular;
  const bool stray_tab = best.delimiter == '\t' && best.has_runs_of_numbers && spaces.regular >= best.regular;
  const bool decimal_commas = best.delimiter == ',' && spaces.regular >= best.regular &&
                              spaces.numeric > best.numeric && spaces.commas_in_numbers;
  const bool only_words = best.regular == 0 && spaces.regular == 1;
  return nothing_else || uneven_tabs || stray_tab || decimal_commas || only_words ? ' ' : best.delimiter;
}

std::vector<char> guess_decimal_marks(const Table& table, const CsvLayout& layout) {
  std::vector<Evidence> columns;
  Evidence whole;
  for (std::size_t column = 0; column < layout.width; ++column) {
    columns.push_back(weigh(layout.sample, column));
    whole.point += columns.back().point;
    whole.comma += columns.back().comma;
  }
  std::vector<char> marks;
  for (const Evidence& own : columns) {
    const Evidence& evidence = own.point + own.comma > 0 ? own : whole;
    const bool unclear = &evidence == &whole && (whole.point > 0) == (whole.comma > 0);
    if (unclear && own.ambiguous != nullptr && layout.delimiter != ',') {
      const std::string_view cell = own.ambiguous->cell(marks.size());
      // 1.234 is a fraction, unless semicolons or other columns hint at a country that writes thousands so.
      if (layout.delimiter == ';' || whole.comma > 0 || cell.find(',') != std::string_view::npos) {
        throw InputError({table.file, own.ambiguous->line},
                         fmt::format("Column {} holds {}, whose mark may start a fraction or group thousands. Set "
                                     "data.decimal to '.' or ','.",
                                     table.label(static_cast<int>(marks.size())), in_quotes(cell)));
      }
    }
    marks.push_back(!unclear && evidence.comma > evidence.point ? ',' : '.');
  }
  return marks;
}

}  // namespace lamina::tables
