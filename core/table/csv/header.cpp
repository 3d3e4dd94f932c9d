#include "table/csv/header.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "table/cells.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

constexpr std::size_t most_title_rows = 100;

/// A year, also as the float 2019.0, or with its month and day as in 201901 and 20190131.
bool is_year(std::string_view cell) {
  if (cell.ends_with(".0")) cell.remove_suffix(2);
  if (cell.size() % 2 != 0 || cell.size() < 4 || cell.size() > 8 || !std::ranges::all_of(cell, is_digit)) return false;
  const auto is_within = [&](std::size_t at, std::string_view low, std::string_view high) {
    return at >= cell.size() || (cell.substr(at, low.size()) >= low && cell.substr(at, low.size()) <= high);
  };
  return is_within(0, "1700", "2200") && is_within(4, "01", "12") && is_within(6, "01", "31");
}

/// Whether the numbers of a record are two or more years, all rising or all falling.
bool lists_years(const Record& record) {
  std::vector<double> years;
  for (const Cell& cell : record.cells) {
    const double number = cell.text.empty() ? NAN : parse_number(cell.text, '.').value_or(NAN);
    if (std::isnan(number)) continue;
    if (!is_year(cell.text)) return false;
    years.push_back(number);
  }
  return years.size() > 1 && (std::ranges::adjacent_find(years, std::greater_equal()) == years.end() ||
                              std::ranges::adjacent_find(years, std::less_equal()) == years.end());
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
    used_ = std::min(width_, records.back().used_width());
  }

  HeaderPlace find() const {
    const std::size_t body = options_.skip_rows ? 0 : first_body_record();
    if (options_.header == false) return {std::nullopt, body};
    if (const auto top = first_level_before(body)) return {top, body, true};
    if (is_level_of_years(body)) {
      if (const auto top = first_level_before(body + 2)) return {top, body + 2, true};
      if (spans_columns(records_[body - 1])) return {body - 1, body + 1, true, false};
    }
    std::optional<std::size_t> header = options_.skip_rows ? std::nullopt : best_header_before(body);
    if (!header && (options_.header == true || is_header(body))) header = body;
    if (!header) return {std::nullopt, body};
    return {header, *header + (is_units_row(*header + 1) ? 2 : 1)};
  }

 private:
  /// How many cells of a record hold a value, and how many hold other text.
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
    const std::size_t cells = record.filled_cells();
    return record.cells.size() + 1 >= used_ && (2 * cells > used_ || (cells > 1 && record.used_width() >= used_));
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
      if (full && (like_data ? !is_title_row(i) : options_.header == false && is_wide_enough(record))) return i;
    }
    return 0;
  }

  /// Whether a row such as "Exported,2024-01-31,,," is part of the title, which it is if a header follows it.
  bool is_title_row(std::size_t index) const {
    while (index < records_.size() && records_[index].used_width() <= 2) ++index;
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
      const bool fits = record.used_width() <= width_ + 1 && is_wide_enough(record);
      if (fits && (!best || merit(i) > merit(*best))) best = i;
    }
    // Title rows such as "Exported,today" may stand above a header that looks like data.
    if (best && !holds_known_names(records_[*best]) && is_header(body)) return std::nullopt;
    return best;
  }

  /// The header of a table that has a column for each year or date.
  bool is_named_by_times(std::size_t index) const {
    const Record& record = records_[index];
    const auto below = std::span(records_).subspan(index + 1);
    if (below.empty()) return false;
    std::size_t dates_over_numbers = 0;
    bool has_label = record.cell(0).empty(), has_known_name = false;
    for (std::size_t column = 0; column < record.cells.size(); ++column) {
      const std::string_view cell = record.cell(column);
      if (is_blank(cell)) continue;
      has_label |= !is_typed(cell);
      has_known_name |= known_names_.contains(fold_name(cell));
      dates_over_numbers += !parse_number(cell, '.') && (parse_date(cell, true) || parse_date(cell, false)) &&
                            parse_number(below.back().cell(column), '.') && parse_number(below[0].cell(column), '.');
    }
    const auto only_here = [&](auto holds) { return holds(record) && std::ranges::none_of(below, holds); };
    return dates_over_numbers > 1 || ((has_label || has_known_name) && below.size() > 2 && only_here(lists_years)) ||
           (has_known_name && only_here(rises_evenly));
  }

  /// The first row of a header with levels, if the record before `body` names an index as in such a header.
  std::optional<std::size_t> first_level_before(std::size_t body) const {
    if (body < 3) return std::nullopt;
    const Record& index = records_[body - 1];
    const std::size_t names = index.used_width();
    const auto is_level = [&](const Record& record) {
      return record.cells.size() == width_ && !record.cell(names).empty();
    };
    const Record& lowest = records_[body - 2];
    if (index.cells.size() != width_ || names >= used_ || index.filled_cells() != names || is_typed(index.cell(0)) ||
        !is_level(lowest) || lowest.used_width() != used_ || !is_level(records_[body - 3]))
      return std::nullopt;
    std::size_t top = body - 3;
    while (top > 0 && is_level(records_[top - 1]) && records_[top - 1].used_width() > 2) --top;
    // A heading within the table, under a header and its units, has the same shape.
    const auto is_known = [&](std::string_view name) { return known_names_.contains(fold_name(name)); };
    return is_known(records_[top].cell(0)) && !is_known(index.cell(0)) ? std::nullopt : std::optional(top);
  }

  /// Whether a record is the row of years in a pivot table's header, which would otherwise pass for data.
  bool is_level_of_years(std::size_t index) const {
    const auto holds_years = [&](const Record& record) {
      return used_ > 2 && record.used_width() == used_ && (is_year(record.cell(0)) || !is_typed(record.cell(0))) &&
             std::ranges::all_of(std::span(record.cells).subspan(1, used_ - 1), is_year, &Cell::text);
    };
    return index > 0 && index + 3 < records_.size() && holds_years(records_[index]) &&
           std::ranges::none_of(std::span(records_).subspan(index + 1), holds_years);
  }

  /// Whether a name stands above several columns: it repeats, or a workbook has merged its cells.
  bool spans_columns(const Record& record) const {
    const std::size_t names = distinct_cells(record);
    return record.cells.size() == width_ && !record.cell(1).empty() && names + (record.cell(0).empty() ? 1 : 0) < used_;
  }

  bool is_header(std::size_t index) const {
    const Record& record = records_[index];
    if (holds_known_names(record) || counts_up(record)) return true;
    if (recurs(index)) return false;
    if (is_named_by_times(index)) return true;
    const Census cells = census(record);
    if (has_typed_columns()) return cells.words > cells.typed;
    return options_.expects_header && distinct_cells(record) == record.used_width();
  }

  bool is_units_row(std::size_t index) const {
    if (index + 1 >= records_.size() || recurs(index)) return false;
    const Record& record = records_[index];
    const Census cells = census(record);
    const std::size_t words =
        std::ranges::count_if(record.cells, [&](const Cell& cell) { return !is_blank(cell.text); });
    if (words == 0 && options_.keeps_empty_rows) return false;
    return has_typed_columns() && cells.typed == 0 && (cells.words > 1 || cells.words == words);
  }

  const std::vector<Record>& records_;
  const ReadOptions& options_;
  std::size_t width_;
  /// For each column, whether it holds mostly numbers, booleans or dates.
  std::vector<bool> typed_;
  /// How many columns the last record uses.
  std::size_t used_ = 0;
  std::unordered_set<std::string> known_names_;
};

}  // namespace

HeaderPlace find_header(const std::vector<Record>& records, const ReadOptions& options) {
  return HeaderFinder(records, options).find();
}

std::vector<std::string> names_from_levels(const std::vector<Record>& records, const HeaderPlace& place) {
  const Record& index = records[place.body - 1];
  const std::size_t end = place.body - (place.names_index ? 1 : 0), width = records[end - 1].used_width();
  const std::size_t first = place.names_index ? index.used_width() : records[end - 2].cell(0).empty() ? 1 : 0;
  std::vector<std::string> names(width);
  for (std::size_t i = 0; i < first; ++i) names[i] = trim(index.cells[i].str());
  for (std::size_t level = place.header.value(); level < end; ++level) {
    // A workbook merges the cells of a name that spans several columns.
    std::string name;
    for (std::size_t i = first; i < width; ++i) {
      if (!records[level].cell(i).empty()) name = trim(records[level].cells[i].str());
      names[i] += (names[i].empty() ? "" : "_") + name;
    }
    if (std::set(names.begin(), names.end()).size() == width) break;
  }
  return names;
}

bool rises_evenly(const Record& record) {
  const auto number = [&](std::size_t i) { return parse_number(record.cell(i), '.').value_or(NAN); };
  const double step = number(1) - number(0);
  for (std::size_t i = 2; i < record.used_width(); ++i) {
    if (number(i) - number(i - 1) != step) return false;
  }
  return record.used_width() >= 3 && step >= 1 && step == std::floor(step);
}

}  // namespace lamina::tables
