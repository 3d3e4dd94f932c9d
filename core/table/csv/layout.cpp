#include "table/csv/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/log.h"
#include "table/cells.h"
#include "table/csv/header.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

/// R gives the column of row names no cell in the header. Any other header that is one name short has lost one.
void require_row_names(const std::string& file, const Record& header, const std::vector<Record>& rows) {
  const bool are_quoted = rows.front().from.starts_with('"');
  const std::string shortfall = fmt::format("The header has {} for {} columns",
                                            counted(std::ssize(header.cells), "name"), header.cells.size() + 1);
  std::unordered_set<std::string_view> seen;
  for (const Record& row : rows) {
    const double number = parse_number(row.cell(0), '.').value_or(0);
    if (seen.insert(row.cell(0)).second && (are_quoted || number == std::floor(number))) continue;
    throw InputError({file, header.line},
                     fmt::format("{}. Add the name that it lacks. The first column is not one of row names, which R "
                                 "leaves unnamed, since line {} has {} there.",
                                 shortfall, row.line, in_quotes(row.cell(0))));
  }
  (are_quoted ? notice : warn)(fmt::format(
      "{}:{}: {}, so the first column is taken for row names, as R writes them. If another column lacks its "
      "name, add that.",
      file, header.line, shortfall));
}

std::vector<std::string> names_of(const std::string& file, const Record& header, const CsvLayout& layout) {
  // With few rows, one that is too long is likelier than a header that is too short.
  const bool trust_rows = layout.sample.size() > 2 && layout.sample.front().cells.size() == layout.width;
  const std::size_t body_width = trust_rows ? layout.required : 0;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < header.used_width(); ++i) names.emplace_back(trim(header.cells[i].str()));
  if (names.empty()) return {""};
  // NumPy writes its header as a comment.
  if (names[0] == "#" && layout.delimiter == ' ' && names.size() > body_width) names.erase(names.begin());
  if (names[0].starts_with("# ")) names[0].erase(0, 2);
  if (header.cells.size() + 1 == body_width && names.size() + 1 == body_width) {
    require_row_names(file, header, layout.sample);
    names.insert(names.begin(), "");
  }
  return names;
}

void warn_of_numeric_header(const std::string& file, const std::vector<Record>& rows) {
  if (rows.size() < 10 || !rises_evenly(rows.front()) || std::any_of(rows.begin() + 1, rows.end(), rises_evenly))
    return;
  warn(
      fmt::format("{}:{}: This row is read as data, but its numbers rise evenly, as the names of columns might. Set "
                  "data.header to true or false.",
                  file, rows.front().line));
}

}  // namespace

std::size_t Record::used_width() const {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].text.empty()) --width;
  return width;
}

std::size_t Record::filled_cells() const {
  return std::ranges::count_if(cells, [](const Cell& cell) { return !cell.text.empty(); });
}

CsvLayout find_layout(const std::string& file, std::string_view text, const ReadOptions& options) {
  int line = 1;
  const auto skip_line = [&] {
    text.remove_prefix(first_line(text).size());
    ++line;
  };
  while (line <= options.skip_rows.value_or(0) && !text.empty()) skip_line();
  std::optional<char> delimiter = options.delimiter;
  // Excel's own way to name the delimiter.
  if (text.starts_with("sep=") && text.size() > 4 && trim(first_line(text)).size() <= 5) {
    if (!delimiter && text[4] != '\n' && text[4] != '\r') delimiter = text[4];
    skip_line();
  }
  CsvLayout layout;
  layout.delimiter = delimiter ? *delimiter : guess_delimiter(file, text);
  std::vector<Record> records = sample_records(file, text, layout.delimiter, line);
  if (records.empty()) return layout;
  if (const std::string_view table = without_notes(file, text, records, layout.delimiter, options);
      table.size() < text.size()) {
    text = table;
    records = sample_records(file, text, layout.delimiter, line);
  }

  const HeaderPlace place = find_header(records, options);
  const auto& [header, body, has_levels, names_index] = place;
  if (const std::size_t titles = header.value_or(body); titles > 0) {
    notice(fmt::format("{}: Skipped {} above the table, from {}.", file, counted(static_cast<int>(titles), "title row"),
                       in_quotes(trim(first_line(records[0].from)))));
  }
  if (header && body > *header + 1 && !has_levels) {
    notice(fmt::format("{}:{}: Skipped a row of units under the header.", file, records[body - 1].line));
  }
  layout.sample.assign(records.begin() + static_cast<std::ptrdiff_t>(body), records.end());
  RecordReader above(file, body > 0 ? records[body - 1].from : text, layout.delimiter,
                     body > 0 ? records[body - 1].line : line);
  if (body > 0) above.skip();
  layout.body = above.rest();
  layout.body_line = above.line();
  if (!header && !options.header) warn_of_numeric_header(file, layout.sample);
  layout.width = usual_width(layout.sample);
  for (const Record& record : layout.sample) {
    if (record.cells.size() == layout.width) layout.required = std::max(layout.required, record.used_width());
  }
  if (header) {
    layout.names = has_levels ? names_from_levels(records, place) : names_of(file, records[*header], layout);
    if (has_levels) {
      notice(fmt::format("{}:{}: Read {} rows as the header, as pandas writes names of several levels.", file,
                         records[*header].line, body - *header));
    }
    layout.width = std::max(layout.names.size(), records[*header].cells.size() - (layout.delimiter == ' '));
    layout.required = layout.names.size();
    layout.names.resize(layout.width);
  }
  return layout;
}

}  // namespace lamina::tables
