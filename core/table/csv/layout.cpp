#include "table/csv/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "base/log.h"
#include "table/cells.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

constexpr std::size_t most_title_rows = 100;

/// The number of cells, less the empty ones at the end.
std::size_t used_width(const Record& record) {
  std::size_t width = record.cells.size();
  while (width > 0 && record.cells[width - 1].text.empty()) --width;
  return width;
}

std::size_t filled_cells(const Record& record) {
  return std::ranges::count_if(record.cells, [](const Cell& cell) { return !cell.text.empty(); });
}

std::size_t distinct_cells(const Record& record) {
  std::unordered_set<std::string_view> cells;
  for (const Cell& cell : record.cells) cells.insert(cell.text);
  return cells.size() - cells.count("");
}

/// Tells titles, the header and data apart, by how each record compares with those further down.
class HeaderFinder {
 public:
  HeaderFinder(const std::vector<Record>& records, const ReadOptions& options)
      : records_(records), options_(options), width_(usual_width(records)), typed_(width_) {
    for (const std::string& name : options.known_names) known_names_.insert(fold_name(name));
    for (std::size_t column = 0; column < width_; ++column) {
      int balance = 0;
      for (std::size_t i = records.size() / 2; i < records.size(); ++i) {
        const std::string_view cell = records[i].cell(column);
        if (!is_blank(cell)) balance += is_typed(cell) ? 1 : -1;
      }
      typed_[column] = balance > 0;
    }
    used_ = std::min(width_, used_width(records.back()));
  }

  /// The header's record, if there is one, and the first record of data.
  std::pair<std::optional<std::size_t>, std::size_t> find() const {
    const std::size_t body = options_.skip_rows ? 0 : first_body_record();
    if (options_.header == false) return {std::nullopt, body};
    std::optional<std::size_t> header = options_.skip_rows ? std::nullopt : best_header_before(body);
    if (!header && (options_.header == true || is_header(body))) header = body;
    if (!header) return {std::nullopt, body};
    return {header, *header + (is_units_row(*header + 1) ? 2 : 1)};
  }

 private:
  struct Census {
    std::size_t typed = 0;
    std::size_t words = 0;
  };

  bool is_blank(std::string_view cell) const {
    return is_missing(cell) || is_placeholder(cell) || std::ranges::count(options_.missing, cell) > 0;
  }

  /// What a record holds in the columns of numbers, booleans and dates.
  Census census(const Record& record) const {
    Census result;
    for (std::size_t column = 0; column < width_; ++column) {
      const std::string_view cell = record.cell(column);
      if (!typed_[column] || cell.empty() || is_placeholder(cell)) continue;
      ++(is_blank(cell) || is_typed(cell) ? result.typed : result.words);
    }
    return result;
  }

  bool has_typed_columns() const { return std::ranges::count(typed_, true) > 0; }

  /// Whether one of a record's words comes again further down its column, as a category does and a name does not.
  bool recurs(std::size_t index) const {
    for (std::size_t column = 0; column < width_; ++column) {
      const std::string_view cell = records_[index].cell(column);
      if (typed_[column] || cell.empty()) continue;
      const auto repeats = [&](const Record& record) { return record.cell(column) == cell; };
      if (std::any_of(records_.begin() + static_cast<std::ptrdiff_t>(index) + 1, records_.end(), repeats)) return true;
    }
    return false;
  }

  bool is_wide_enough(const Record& record) const {
    const std::size_t cells = filled_cells(record);
    return record.cells.size() + 1 >= used_ && (2 * cells > used_ || (cells > 1 && used_width(record) >= used_));
  }

  bool holds_known_names(const Record& record) const {
    std::set<std::string> found;
    for (const Cell& cell : record.cells) {
      std::string name = fold_name(cell.str());
      if (!known_names_.contains(name)) continue;
      if (!is_typed(name)) return true;
      found.insert(std::move(name));
    }
    return found.size() > 2 && found.size() + 1 >= known_names_.size();
  }

  /// The header that pandas gives to unnamed columns: 0, 1, 2 and so on, perhaps after an empty cell.
  static bool counts_up(const Record& record) {
    const std::size_t first = record.cell(0).empty() ? 1 : 0;
    for (std::size_t i = first; i < record.cells.size(); ++i) {
      if (record.cell(i) != std::to_string(i - first)) return false;
    }
    return record.cells.size() >= first + 4;
  }

  std::size_t first_body_record() const {
    for (std::size_t i = 0; i < std::min(records_.size(), most_title_rows); ++i) {
      const Record& record = records_[i];
      if (record.cell(0).starts_with('#') && record.cells.size() != width_) continue;
      const bool full = record.cells.size() >= used_;
      if (!has_typed_columns()) {
        if (full && (is_wide_enough(record) || recurs(i))) return i;
        continue;
      }
      // A broken first row of numbers is data too, so that it is reported and not skipped.
      const auto typed = std::ranges::count_if(record.cells, [](const Cell& cell) { return is_typed(cell.text); });
      if (!full && typed > 1 && 2 * typed > std::ssize(record.cells)) return i;
      const Census cells = census(record);
      const bool like_data = (cells.typed > 0 && cells.typed >= cells.words) || recurs(i);
      if (full && (like_data ? !is_detail(i) : options_.header == false && is_wide_enough(record))) return i;
    }
    return 0;
  }

  /// A row such as "Exported,2024-01-31,,," is no data if a header follows it.
  bool is_detail(std::size_t index) const {
    while (index < records_.size() && used_width(records_[index]) <= 2) ++index;
    if (used_ <= 2 || index >= records_.size()) return false;
    const Census cells = census(records_[index]);
    return cells.words > cells.typed && is_wide_enough(records_[index]) && !recurs(index);
  }

  std::optional<std::size_t> best_header_before(std::size_t body) const {
    std::optional<std::size_t> best;
    const auto merit = [&](std::size_t i) {
      return std::tuple(holds_known_names(records_[i]), records_[i].cells.size() == width_,
                        distinct_cells(records_[i]));
    };
    for (std::size_t i = 0; i < body; ++i) {
      const Record& record = records_[i];
      const bool fits = used_width(record) <= width_ + 1 && is_wide_enough(record);
      if (fits && (!best || merit(i) > merit(*best))) best = i;
    }
    // Details such as "Exported,today" may stand above a header that looks like data.
    if (best && !holds_known_names(records_[*best]) && is_header(body)) return std::nullopt;
    return best;
  }

  bool is_header(std::size_t index) const {
    const Record& record = records_[index];
    if (holds_known_names(record) || counts_up(record)) return true;
    if (recurs(index)) return false;
    const Census cells = census(record);
    if (has_typed_columns()) return cells.words > cells.typed;
    return options_.expects_header && distinct_cells(record) == used_width(record);
  }

  bool is_units_row(std::size_t index) const {
    if (index + 1 >= records_.size() || recurs(index)) return false;
    const Record& record = records_[index];
    const Census cells = census(record);
    const std::size_t words =
        std::ranges::count_if(record.cells, [&](const Cell& cell) { return !is_blank(cell.text); });
    return has_typed_columns() && cells.typed == 0 && (cells.words > 1 || cells.words == words);
  }

  const std::vector<Record>& records_;
  const ReadOptions& options_;
  std::size_t width_;
  std::vector<bool> typed_;
  /// The columns that the last record uses.
  std::size_t used_ = 0;
  std::unordered_set<std::string> known_names_;
};

std::vector<std::string> names_of(const Record& header, std::size_t body_width, char delimiter) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < used_width(header); ++i) names.emplace_back(trim(header.cells[i].str()));
  if (names.empty()) return {""};
  // NumPy writes its header as a comment.
  if (names[0] == "#" && delimiter == ' ' && names.size() > body_width) names.erase(names.begin());
  if (names[0].starts_with("# ")) names[0].erase(0, 2);
  // R gives the column of row names no cell in the header.
  if (header.cells.size() + 1 == body_width && names.size() + 1 == body_width) names.insert(names.begin(), "");
  return names;
}

/// Three or more whole numbers in equal steps upwards, as years or wavelengths are when they name the columns.
bool rises_evenly(const Record& record) {
  const auto number = [&](std::size_t i) { return parse_number(record.cell(i), '.').value_or(NAN); };
  const double step = number(1) - number(0);
  for (std::size_t i = 2; i < used_width(record); ++i) {
    if (number(i) - number(i - 1) != step) return false;
  }
  return used_width(record) >= 3 && step >= 1 && step == std::floor(step);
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
    delimiter = delimiter.value_or(text[4]);
    skip_line();
  }
  CsvLayout layout;
  layout.delimiter = delimiter ? *delimiter : guess_delimiter(file, text);
  const std::vector<Record> records = sample_records(file, text, layout.delimiter, line);
  if (records.empty()) return layout;

  const auto [header, body] = HeaderFinder(records, options).find();
  if (const std::size_t titles = header.value_or(body); titles > 0) {
    notice(fmt::format("{}: Skipped {} above the table, from {}.", file, counted(static_cast<int>(titles), "title row"),
                       in_quotes(trim(first_line(records[0].from)))));
  }
  if (header && body > *header + 1) {
    notice(fmt::format("{}:{}: Skipped a row of units under the header.", file, records[body - 1].line));
  }
  layout.sample.assign(records.begin() + static_cast<std::ptrdiff_t>(body), records.end());
  if (!header && !options.header) warn_of_numeric_header(file, layout.sample);
  layout.width = usual_width(layout.sample);
  for (const Record& record : layout.sample) {
    if (record.cells.size() == layout.width) layout.required = std::max(layout.required, used_width(record));
  }
  if (header) {
    // With few rows, one that is too long is likelier than a header that is too short.
    const bool trust_rows = layout.sample.size() > 2 && layout.sample.front().cells.size() == layout.width;
    layout.names = names_of(records[*header], trust_rows ? layout.required : 0, layout.delimiter);
    layout.width = std::max(layout.names.size(), records[*header].cells.size() - (layout.delimiter == ' '));
    layout.required = layout.names.size();
    layout.names.resize(layout.width);
  }
  return layout;
}

}  // namespace lamina::tables
