#include "series/time_column.h"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>
#include <cmath>
#include <set>

#include "table/cells.h"
#include "table/text.h"

namespace lamina::series {
namespace {

using namespace tables;

constexpr const char* known_forms =
    "Times may be numbers, or be written like 2024-01-31, 2024-01-31 06:00+01:00, 31/01/2024, 20240131, 31JAN2024, "
    "2024-01, Jan-24, 202401, 2024-Q1 or 2024-W05.";

Words words_of(const Table& table, int index) {
  require_usable(table, index);
  const Column& column = table.columns[index];
  return column.words ? *column.words : words_from_numbers(column, table.rows);
}

/// The cells of each row, joined. A row that lacks one of them is empty.
Words joined_words(const Table& table, std::span<const int> columns, const CellRules& rules) {
  std::vector<Words> each;
  for (const int column : columns) {
    for (std::string& word : each.emplace_back(words_of(table, column)).distinct)
      word = rules.means_missing(word) || is_placeholder(word) ? "" : std::string(trim(word));
  }
  if (each.size() == 1) return std::move(each.front());
  Words all;
  WordCodes codes;
  for (std::int64_t row = 0; row < table.rows; ++row) {
    std::string text;
    bool is_whole = true;
    for (const Words& words : each) {
      is_whole &= !words.distinct[words.codes[row]].empty();
      text += words.distinct[words.codes[row]] + time_cell_separator;
    }
    text.resize(is_whole ? text.size() - 1 : 0);
    const auto [entry, is_new] = codes.try_emplace(text, static_cast<std::int32_t>(codes.size()));
    if (is_new) all.distinct.push_back(std::move(text));
    all.codes.push_back(entry->second);
  }
  return all;
}

/// The greatest number of a column, or nothing where it has other text.
std::optional<double> greatest_number(const Words& words) {
  double greatest = 0;
  for (const std::string& word : words.distinct) {
    const std::optional<double> number = parse_number(word, '.');
    if (!number && !is_missing(word)) return std::nullopt;
    greatest = std::max(greatest, number.value_or(0));
  }
  return greatest;
}

/// A column of lone numbers is what its name says, or else the next finer unit after the column before it.
std::vector<TimeField> column_fields(const Table& table, std::span<const int> columns) {
  using enum TimeField;
  constexpr std::pair<std::string_view, TimeField> names[] = {
      {"year", year}, {"yr", year}, {"quarter", quarter}, {"qtr", quarter}, {"week", week},  {"wk", week},
      {"mon", month}, {"day", day}, {"hour", hour},       {"hr", hour},     {"min", minute}, {"sec", second}};
  std::vector<TimeField> fields;
  TimeField next = year;
  for (const int column : columns) {
    const std::string name = fold_case(table.columns[column].name);
    const std::optional<double> greatest = greatest_number(words_of(table, column));
    // A name may hold several units, as week_of_year does, and the first counts.
    const auto* named = std::ranges::min_element(names, {}, [&](const auto& unit) { return name.find(unit.first); });
    TimeField field = name.find(named->first) != std::string::npos ? named->second : next;
    if (field == month && field != named->second && greatest && columns.size() == 2)
      field = *greatest > 53 ? day : *greatest > 12 ? week : *greatest == 4 ? quarter : month;
    if (field == day && std::ranges::count(fields, week) > 0) field = day_of_week;
    const bool is_date = next == year && field == year && greatest.value_or(1e4) >= 1e4;
    next = is_date ? hour : field == year ? month : field < day_of_week ? day : field < hour ? hour : minute;
    if (field == minute) next = second;
    fields.push_back(is_date ? none : field);
  }
  return fields;
}

/// A column's cells as one style reads them.
struct Reading {
  Reading(const Words& words, TimeStyle given) : style(std::move(given)) {
    parse(words);
    if (short_years.none() || short_years.all()) return;
    // The years of a series are consecutive, so the longest run of absent two-digit years lies between its last year
    // and its first.
    int last = 0, longest = 0;
    for (int year = 0; year < 100; ++year) {
      int absent = 0;
      while (short_years[year] && !short_years[(year + absent + 1) % 100]) ++absent;
      if (absent > longest) std::tie(last, longest) = std::pair(year, absent);
    }
    style.last_year = last + (last < 50 ? 2000 : 1900) + longest / 2;
    parse(words);
  }

  void parse(const Words& words) {
    days.assign(words.distinct.size(), NAN);
    offsets.assign(days.size(), 0);
    failures.clear();
    for (std::size_t code = 0; code < days.size(); ++code) {
      if (words.distinct[code].empty()) continue;
      const std::optional<Moment> moment = parse_time(words.distinct[code], style);
      if (!moment) {
        failures.push_back(code);
        continue;
      }
      days[code] = moment->start;
      offsets[code] = moment->offset.value_or(0);
      if (moment->short_year) short_years.set(*moment->short_year);
      style.plain_fields |= moment->plain_fields;
      depends_on_form |= moment->depends_on_form;
      has_days |= moment->has_day;
    }
  }

  bool works() const { return failures.empty(); }

  /// How many rows follow the one before them in the file's main direction.
  std::int64_t rows_in_order(const Words& words) const {
    std::int64_t rises = 0, falls = 0;
    for (std::size_t row = 1; row < words.codes.size(); ++row) {
      rises += days[words.codes[row]] > days[words.codes[row - 1]] ? 1 : 0;
      falls += days[words.codes[row]] < days[words.codes[row - 1]] ? 1 : 0;
    }
    return std::max(rises, falls);
  }

  TimeStyle style;
  std::vector<double> days, offsets;
  std::vector<std::size_t> failures;
  std::bitset<100> short_years;
  bool depends_on_form = false;
  bool has_days = false;
};

class TimeReader {
 public:
  TimeReader(const Table& table, std::span<const int> columns, const CellRules& rules)
      : table_(table), column_(columns.front()), rules_(rules), words_(joined_words(table, columns, rules)) {
    if (columns.size() > 1) fields_ = column_fields(table, columns);
  }

  /// Nothing for plain numbers.
  std::optional<Reading> read(std::optional<DateForm> known) const {
    const auto is_number = [&](const std::string& word) {
      return word.empty() || parse_number(word, table_.columns[column_].decimal);
    };
    if (!std::ranges::all_of(words_.distinct, is_number)) return read_text(known);
    return known ? checked(read_as(*known)) : read_digits();
  }

  const Words& words() const { return words_; }

 private:
  Reading read_as(DateForm form) const { return {words_, {form, fields_}}; }

  std::string cell(std::size_t code) const {
    const auto row = std::ranges::find(words_.codes, static_cast<std::int32_t>(code)) - words_.codes.begin();
    std::string text = words_.distinct[code];
    std::ranges::replace(text, time_cell_separator, ' ');
    return fmt::format("{} {} {}", table_.place(row, column_), fields_.empty() ? "holds" : "starts the time",
                       in_quotes(text));
  }

  const char* advice() const {
    using enum TimeField;
    if (fields_.empty()) return known_forms;
    const auto has = [&](TimeField field) { return std::ranges::count(fields_, field) > 0; };
    if (has(year) && has(day) && !has(month) && !has(none))
      return "A day needs its month, since a day of the year is not read. Use [year, month, day], or a column of "
             "dates.";
    return "List the columns of data.time from the largest unit to the smallest, such as [year, month, day] or [date, "
           "hour].";
  }

  Reading checked(Reading reading) const {
    if (reading.works()) return reading;
    throw InputError(fmt::format("{}, which is not a time. {}", cell(reading.failures.front()), advice()));
  }

  /// Whole numbers are dates only where a counter would hardly look so: all are valid, and in recent centuries.
  std::optional<Reading> read_digits() const {
    std::set<std::string_view> heads;
    std::string_view last_period;
    std::size_t length = 0;
    for (const std::string_view word : words_.distinct) {
      if (word.empty()) continue;
      if (word.size() < 5 || !std::ranges::all_of(word, is_digit)) return std::nullopt;
      length = std::max(length, word.size());
      heads.insert(word.substr(0, 4));
      last_period = std::max(last_period, word.substr(4));
    }
    if (heads.empty()) return std::nullopt;
    if (*heads.begin() >= "1600" && *heads.rbegin() < "2200") {
      Reading usual = read_as(length == 5 ? DateForm::quarters : DateForm::day_first);
      const bool has_few_invalid = length == 8 && 20 * usual.failures.size() < usual.days.size();
      if (has_few_invalid || (usual.works() && (length > 5 || heads.size() > 1))) return checked(std::move(usual));
      if (Reading weeks = read_as(DateForm::weeks); weeks.works() && last_period >= "52" && heads.size() > 1)
        return weeks;
    }
    if (length != 6 || heads.size() < 2 || last_period < "28") return std::nullopt;
    Reading days = read_as(DateForm::year_first);
    return days.works() ? std::optional(std::move(days)) : std::nullopt;
  }

  Reading read_text(std::optional<DateForm> known) const {
    Reading best = read_as(DateForm::day_first);
    if (best.works() && !best.depends_on_form) return best;
    Reading other = read_as(DateForm::month_first);
    const auto differ = [](double a, double b) { return a < b || a > b; };
    const std::size_t differing =
        std::ranges::mismatch(best.days, other.days, std::not_fn(differ)).in1 - best.days.begin();
    const bool is_ambiguous = best.works() && other.works() && differing < best.days.size();
    if (other.failures.size() < best.failures.size() || (other.works() && rules_.day_first == false)) best = other;
    other = read_as(DateForm::year_first);
    const bool year_first =
        other.works() && (!best.works() || known == DateForm::year_first ||
                          (!rules_.day_first.has_value() && other.rows_in_order(words_) > best.rows_in_order(words_)));
    if (year_first) best = std::move(other);
    if (is_ambiguous && !year_first && !rules_.day_first.has_value()) {
      throw InputError(cell(differing) +
                       ", and no date in it shows whether the day or the month comes first. Set data.date_order to "
                       "dmy or mdy.");
    }
    return checked(std::move(best));
  }

  const Table& table_;
  int column_;
  const CellRules& rules_;
  Words words_;
  std::vector<TimeField> fields_;
};

/// Jan-05 is read as a month of 2005. If the rows go on with Jan-06 and later reach Feb-01, it was a day.
void refuse_days_without_year(const Reading& reading, const Words& words, const Table& table, int column) {
  if (reading.has_days || (reading.short_years >> 32).any() || reading.short_years.count() < 28) return;
  std::int64_t yearly = 0, other = 0;
  for (std::size_t row = 1; row < words.codes.size(); ++row) {
    const double step = std::abs(reading.days[words.codes[row]] - reading.days[words.codes[row - 1]]);
    if (step > 0) ++(step == 365 || step == 366 ? yearly : other);
  }
  if (yearly <= other || words.distinct.size() <= reading.short_years.count()) return;
  throw InputError(fmt::format("{} holds {}, which seems to be a day without its year. Add the year.",
                               table.place(0, column), in_quotes(words.distinct[words.codes[0]])));
}

/// A quick test that saves converting a column to text where its numbers cannot be dates such as 20240131.
bool may_hold_dates(const Column& column, std::int64_t rows) {
  if (column.words) return true;
  bool may = true;
  column.for_each(rows, [&](std::int64_t, double x) { may &= std::isnan(x) || (x >= 1e4 && x == std::floor(x)); });
  return may;
}

}  // namespace

void read_times(Table& table, std::span<const int> columns, const CellRules& rules, std::optional<DateForm> known) {
  const Column& first = table.columns[columns.front()];
  if (columns.size() == 1 && (first.holds_days || !may_hold_dates(first, table.rows))) return;
  const TimeReader reader(table, columns, rules);
  std::optional<Reading> reading = reader.read(known);
  if (!reading) return;
  refuse_days_without_year(*reading, reader.words(), table, columns.front());
  std::vector<double> days;
  days.reserve(table.rows);
  for (const std::int32_t code : reader.words().codes) days.push_back(reading->days[code]);
  Column times{"", std::make_shared<const Numbers>(std::move(days))};
  times.holds_days = true;
  times.written = std::make_shared<const WrittenTimes>(
      WrittenTimes{reader.words(), std::move(reading->offsets), std::move(reading->style)});
  for (const int column : columns) {
    times.name = table.columns[column].name;
    table.columns[column] = times;
  }
}

Value local_bound(const Value& bound, bool is_last, const Column& times) {
  if (!times.written || !(bound.is_text() || bound.is_number())) return bound;
  const std::string text = bound.is_text() ? bound.text() : number_text(bound.number());
  TimeStyle style = times.written->style;
  style.columns.clear();
  const std::optional<Moment> moment = parse_time(text, style);
  if (!moment || (parse_date(text, true) && !moment->offset)) return bound;
  double time = is_last && !moment->has_clock ? moment->end - 1 : moment->start;
  if (moment->offset) {
    // The file's clock at that time is that of its nearest row.
    const auto distance = [&](std::int64_t row) { return std::abs(times.number(row) - time); };
    std::int64_t nearest = 0;
    for (std::int64_t row = 1; row < std::ssize(times.written->cells.codes); ++row)
      nearest = distance(row) < distance(nearest) ? row : nearest;
    time += zone_offset(times, nearest) - *moment->offset;
  }
  const std::string date = date_text(time);
  Value local = moment->has_clock && date.find(':') == std::string::npos ? date + " 00:00" : date;
  local.location = bound.location;
  return local;
}

double zone_offset(const Column& times, std::int64_t row) {
  return times.written ? times.written->offsets[times.written->cells.codes[row]] : 0;
}

std::vector<std::string> write_like(double time, const Column& times, std::span<const std::int64_t> rows) {
  if (!times.written) return {};
  const WrittenTimes& written = *times.written;
  for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
    const auto text = write_time(time, written.cells.distinct[written.cells.codes[*row]], written.style);
    if (!text) continue;
    std::vector<std::string> cells(1);
    for (const char letter : *text)
      letter == time_cell_separator ? void(cells.emplace_back()) : cells.back().push_back(letter);
    return cells;
  }
  return {};
}

}  // namespace lamina::series
