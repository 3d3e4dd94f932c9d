#include "prepare/column_types.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/large_vector.h"
#include "base/log.h"
#include "base/parallel_ranges.h"
#include "table/cells.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

constexpr double missing_value = std::numeric_limits<double>::quiet_NaN();

std::string text_of(const Value& scalar) {
  if (scalar.is_number()) return number_text(scalar.number());
  if (scalar.kind() == Value::Kind::boolean) return scalar.boolean() ? "true" : "false";
  return clean_text(trim(scalar.text()));
}

std::int64_t first_row_of(const Words& words, std::size_t code) {
  return std::ranges::find(words.codes, static_cast<std::int32_t>(code)) - words.codes.begin();
}

[[noreturn]] void refuse_cell(const Table& table, int column, std::size_t code, ColumnType type) {
  const Words& words = *table.columns[column].words;
  const std::int64_t row = first_row_of(words, code);
  if (const char other = table.columns[column].decimal == '.' ? ',' : '.';
      type == ColumnType::number && parse_number(words.distinct[code], other)) {
    throw InputError(
        fmt::format("{} holds {}, which is not a number with the decimal mark '{}'. Mend the cell, or set "
                    "data.decimal to '{}'.",
                    table.place(row, column), in_quotes(words.distinct[code]), table.columns[column].decimal, other));
  }
  const char* wanted = type == ColumnType::date ? "a date" : type == ColumnType::boolean ? "true or false" : "a number";
  throw InputError(fmt::format(
      "{} holds {}, which is not {}. Mend the cell, or list it in data.missing if it means that there is no value. "
      "To train on the column as categories, list it in data.categorical.{}",
      table.place(row, column), in_quotes(words.distinct[code]), wanted,
      row == 0 && !table.has_header ? " If this row is the header, set data.header to true." : ""));
}

bool settle_date_order(const Table& table, int column, const CellRules& rules) {
  const Words& words = *table.columns[column].words;
  if (const auto shown = shows_day_first(table.columns[column])) return *shown;
  if (rules.day_first) return *rules.day_first;
  for (std::size_t code = 0; code < words.distinct.size(); ++code) {
    const std::string& word = words.distinct[code];
    if (parse_date(word, true) == parse_date(word, false)) continue;
    throw InputError(
        fmt::format("{} holds {}, and no date in it shows whether the day or the month comes first. Set "
                    "data.date_order to dmy or mdy.",
                    table.place(first_row_of(words, code), column), in_quotes(word)));
  }
  return true;
}

Column numbers_from_words(const Table& table, int index, ColumnType type, const CellRules& rules) {
  const Column& column = table.columns[index];
  const bool day_first = type == ColumnType::date && settle_date_order(table, index, rules);
  std::vector<double> by_code;
  for (const std::string& word : column.words->distinct) {
    const bool missing = rules.means_missing(word) || is_placeholder(word) ||
                         rules.means_missing(parse_number(word, column.decimal).value_or(missing_value));
    const auto value = missing ? missing_value : parse_as(type, word, column.decimal, day_first);
    if (!value) refuse_cell(table, index, by_code.size(), type);
    by_code.push_back(*value);
  }
  std::vector<double> values = reserved_vector<double>(table.rows);
  for (const std::int32_t code : column.words->codes) values.push_back(by_code[code]);
  return {column.name, std::make_shared<const Numbers>(std::move(values))};
}

/// The same column, unless it holds numbers that stand for a missing value.
Column without_sentinels(const Column& column, std::int64_t rows, const CellRules& rules) {
  if (rules.missing_numbers.empty() || column.holds_days) return column;
  bool has_sentinel = false;
  const std::int64_t zeros =
      column.for_each_stored(rows, [&](std::int64_t, double value) { has_sentinel |= rules.means_missing(value); });
  if (!has_sentinel && (zeros == 0 || !rules.means_missing(0.0))) return column;
  std::vector<double> values(rows);
  column.for_each(
      rows, [&](std::int64_t row, double value) { values[row] = rules.means_missing(value) ? missing_value : value; });
  return {column.name, std::make_shared<const Numbers>(std::move(values))};
}

void check_numbers(const Table& table, int index, const Column& column, ColumnType type) {
  if (column.holds_bytes() && type == ColumnType::number) return;
  const auto require = [&](auto holds, const char* otherwise) {
    std::int64_t fault = -1;
    column.for_each_stored(table.rows, [&](std::int64_t row, double value) {
      if (!holds(value) && !std::isnan(value) && fault < 0) fault = row;
    });
    if (fault < 0) return;
    throw InputError(
        fmt::format("{} holds {}, which is {}.", table.place(fault, index), column.number(fault), otherwise));
  };
  require([](double value) { return std::abs(value) <= std::numeric_limits<float>::max(); },
          "too large to compute with. Mend the cell, or list it in data.missing");
  if (type == ColumnType::boolean) require([](double value) { return value == 0 || value == 1; }, "not true or false");
  if (type == ColumnType::date && !table.columns[index].words && !column.holds_days) {
    require([](double) { return false; },
            "not a date. If it is a spreadsheet's serial number, format the column as dates and save it again");
  }
}

/// Parses a number only if a double can tell it from its neighbours, which rules out long ids.
std::optional<double> short_number(std::string_view word, char decimal) {
  const auto number = parse_number(word, decimal);
  return number && std::abs(*number) < 1e15 ? number : std::nullopt;
}

/// The one spelling of a number or a boolean that has several. Nothing for any other word.
std::optional<std::string> canonical(std::string_view word) {
  if (const auto number = short_number(word, '.')) return number_text(*number);
  return parse_boolean(word) ? std::optional(fold_case(word)) : std::nullopt;
}

/// NA is also Namibia and North America. It is a label where the training file had that class, or where the source has
/// its own mark for a missing cell and the labels are words.
bool takes_na_as_label(const Column& column, const CellRules& rules) {
  if (!column.words || std::ranges::count(rules.missing_words, "NA") > 0) return false;
  if (!rules.known_words.empty()) return std::ranges::count(rules.known_words, "NA") > 0;
  const auto is_word = [](const std::string& word) { return !is_missing(word) && !is_typed(word); };
  return column.has_literal_text && std::ranges::any_of(column.words->distinct, is_word);
}

Column categories_of(const Table& table, int index, const CellRules& rules, bool are_labels) {
  require_usable(table, index);
  const Column& column = table.columns[index];
  Words words = column.words ? *column.words : words_from_numbers(column, table.rows);
  const char decimal = column.words ? column.decimal : '.';
  struct Key {
    double number;
    std::string word;
    std::size_t code;
  };
  std::vector<Key> keys;
  const bool keeps_na = are_labels && takes_na_as_label(column, rules);
  for (std::size_t code = 0; code < words.distinct.size(); ++code) {
    std::string word = plain_spaces(trim(words.distinct[code]));
    auto mapped = rules.label_map.find(word);
    if (mapped == rules.label_map.end() && is_zero_padded(word))
      mapped = rules.label_map.find(canonical(word).value_or(word));
    if (are_labels && mapped != rules.label_map.end()) word = mapped->second;
    const double number = short_number(word, decimal).value_or(missing_value);
    const bool is_gap = rules.means_missing(word) || rules.means_missing(number);
    if (!is_gap || (keeps_na && word == "NA")) keys.push_back({number, std::move(word), code});
  }
  if (std::ranges::none_of(keys, [](const Key& key) { return std::isnan(key.number); })) {
    // A label such as 007 is a code, and is predicted as it was written.
    std::map<double, std::string> padded;
    for (const Key& key : keys) {
      if (are_labels && is_zero_padded(key.word)) padded.emplace(key.number, key.word);
    }
    const std::unordered_set<std::string_view> known(rules.known_words.begin(), rules.known_words.end());
    for (Key& key : keys) {
      if (!known.contains(key.word))
        key.word = padded.contains(key.number) ? padded[key.number] : number_text(key.number);
    }
    std::ranges::sort(keys, {}, [](const Key& key) { return std::tie(key.number, key.word); });
  } else {
    std::ranges::sort(keys, {}, &Key::word);
  }
  std::vector<std::int32_t> new_codes(words.distinct.size(), -1);
  words.distinct.clear();
  for (Key& key : keys) {
    if (words.distinct.empty() || words.distinct.back() != key.word) words.distinct.push_back(std::move(key.word));
    new_codes[key.code] = static_cast<std::int32_t>(words.distinct.size()) - 1;
  }
  for (std::int32_t& code : words.codes) code = new_codes[code];
  return {.name = column.name, .words = std::make_shared<const Words>(std::move(words))};
}

/// Numbers each distinct value in the order of its first appearance. All NaNs are one value.
struct NumberCodes {
  std::unordered_map<double, std::int32_t> codes;
  std::vector<double> values;

  std::int32_t code(double value) {
    const double key = std::isnan(value) ? std::numeric_limits<double>::lowest() : value;
    const auto [entry, is_new] = codes.try_emplace(key, static_cast<std::int32_t>(codes.size()));
    if (is_new) values.push_back(value);
    return entry->second;
  }
};

/// How a column of text divides into the cells of one type and the rest.
struct Tally {
  std::int64_t cells = 0;
  std::int64_t distinct = 0;
  std::int64_t other_cells = 0;
  std::int64_t other_distinct = 0;
  std::size_t first_other = 0;
};

Tally tally(const Column& column, ColumnType type, const std::vector<std::int64_t>& counts, const CellRules& rules) {
  Tally result;
  for (std::size_t code = 0; code < counts.size(); ++code) {
    const std::string_view word = trim(column.words->distinct[code]);
    if (rules.means_missing(word) || (type != ColumnType::boolean && is_placeholder(word))) continue;
    const bool fits = type == ColumnType::number    ? parse_number(word, '.') || parse_number(word, ',')
                      : type == ColumnType::boolean ? parse_boolean(word).has_value()
                                                    : parse_date(word, true) || parse_date(word, false);
    if (!fits && result.other_distinct == 0) result.first_other = code;
    (fits ? result.cells : result.other_cells) += counts[code];
    ++(fits ? result.distinct : result.other_distinct);
  }
  return result;
}

/// The word that follows the number in every cell, such as kg, or nothing.
std::string shared_unit(const Column& column, const CellRules& rules) {
  std::optional<std::string_view> unit;
  for (const std::string& word : column.words->distinct) {
    if (rules.means_missing(word)) continue;
    // A unit may end in a digit, as m2 does.
    const std::size_t letter =
        std::ranges::find_if(word, [](unsigned char c) { return std::isalpha(c) != 0; }) - word.begin();
    const std::size_t end = word.find_last_of("0123456789", letter) + 1;
    const std::string_view own = trim(std::string_view(word).substr(end));
    if (!parse_number(word.substr(0, end), column.decimal) || own != unit.value_or(own)) return "";
    unit = own;
  }
  return std::string(unit.value_or(""));
}

}  // namespace

CellRules::CellRules(const Value& section) {
  const Value none;
  const auto setting = [&](const char* key) -> const Value& { return section.find(key) ? section.at(key) : none; };
  for (const Value& spelling : one_or_many(setting("missing"))) {
    missing_words.push_back(text_of(spelling));
    if (const auto number = parse_number(missing_words.back(), '.')) missing_numbers.push_back(*number);
  }
  if (!setting("date_order").is_null()) day_first = setting("date_order").text() == "dmy";
  if (setting("label_map").is_null()) return;
  for (const Value::Entry& entry : setting("label_map").entries()) label_map[text_of(entry.key)] = text_of(entry.value);
}

CellRules CellRules::knowing(std::span<const std::string> words) const {
  CellRules rules = *this;
  rules.known_words = words;
  return rules;
}

bool CellRules::means_missing(std::string_view word) const {
  return is_missing(word) || std::ranges::count(missing_words, trim(word)) > 0;
}

bool CellRules::means_missing(double number) const {
  // A large table holds floats, so a number also matches once it is rounded to one.
  return std::ranges::any_of(missing_numbers, [&](double x) { return x == number || static_cast<float>(x) == number; });
}

std::optional<double> parse_as(ColumnType type, std::string_view word, char decimal, bool day_first) {
  if (type == ColumnType::date) return parse_date(word, day_first);
  if (const auto flag = parse_boolean(trim(word))) return *flag ? 1 : 0;
  const auto number = parse_number(word, decimal);
  return type == ColumnType::boolean && number != 0.0 && number != 1.0 ? std::nullopt : number;
}

ColumnType infer_type(const Table& table, int index, const CellRules& rules) {
  const Column& column = table.columns[index];
  require_usable(table, index);
  // A declaration matters only for numbers. Dates and booleans are read as such, as they are from a text file.
  const ColumnType of_numbers = column.is_categorical ? ColumnType::category : ColumnType::number;
  if (!column.words) return column.holds_days ? ColumnType::date : of_numbers;
  std::vector<std::int64_t> counts(column.words->distinct.size());
  for (const std::int32_t code : column.words->codes) ++counts[code];
  for (const ColumnType type : {ColumnType::number, ColumnType::date, ColumnType::boolean}) {
    const Tally found = tally(column, type, counts, rules);
    // One date throughout is constant whichever way it is read, so there is no need to ask for its order.
    if (type == ColumnType::date && found.cells > 0 && counts.size() == 1 && !rules.day_first) {
      const std::string& only = column.words->distinct.front();
      if (!shows_day_first(column) && parse_date(only, true) != parse_date(only, false)) return ColumnType::category;
    }
    if (found.cells > 0 && found.other_cells == 0) return type == ColumnType::number ? of_numbers : type;
    if (type == ColumnType::boolean || found.cells == 0 || column.is_categorical) continue;
    const bool few_words = found.cells >= 9 * found.other_cells;
    const bool many_values = found.distinct > 20 && found.other_distinct <= 3;
    if (few_words || many_values) refuse_cell(table, index, found.first_other, type);
    if (found.cells < found.other_cells) continue;
    warn(fmt::format(
        "{} holds {} among {}, so it is read as categories. If that word means that there is no value, "
        "list it in data.missing.",
        table.place(first_row_of(*column.words, found.first_other), index),
        in_quotes(column.words->distinct[found.first_other]), type == ColumnType::date ? "dates" : "numbers"));
  }
  if (const std::string unit = shared_unit(column, rules); !unit.empty()) {
    warn(fmt::format(
        "{}: Column {} has {} after each number, so it is read as text. Remove that to train on the numbers.",
        table.file, table.label(index), in_quotes(unit)));
  }
  const auto is_time = [&](const std::string& word) {
    return is_clock_time(word) || rules.means_missing(word) || is_placeholder(word);
  };
  if (std::ranges::all_of(column.words->distinct, is_time) &&
      std::ranges::any_of(column.words->distinct, is_clock_time)) {
    warn(
        fmt::format("{}: Column {} holds times without a date, so it is read as text. To train on the time of day, "
                    "join it to its date, or write it as hours, such as 9.5.",
                    table.file, table.label(index)));
  }
  return ColumnType::category;
}

Column interpret(const Table& table, int index, ColumnType type, const CellRules& rules) {
  if (type == ColumnType::category) return categories_of(table, index, rules, false);
  require_usable(table, index);
  const Column& raw = table.columns[index];
  if (raw.holds_days && type != ColumnType::date) {
    throw InputError({table.file},
                     fmt::format("Column {} holds dates, where a {} is needed.", table.label(index), type_name(type)));
  }
  Column column = raw.words ? numbers_from_words(table, index, type, rules) : without_sentinels(raw, table.rows, rules);
  check_numbers(table, index, column, type);
  return column;
}

Column interpret_labels(const Table& table, int column, const CellRules& rules) {
  return categories_of(table, column, rules, true);
}

Words words_from_numbers(const Column& column, std::int64_t rows) {
  // Each range of rows numbers its own values first, and then takes the codes of the whole column.
  constexpr std::int64_t step = 16 * items_in_task;
  Words words{{}, large_vector<std::int32_t>(rows)};
  std::vector<std::vector<double>> found(range_count(rows, step));
  parallel_for_ranges(rows, step, [&](std::int64_t first, std::int64_t end) {
    NumberCodes own;
    for (std::int64_t row = first; row < end; ++row) words.codes[row] = own.code(column.number(row));
    found[first / step] = std::move(own.values);
  });
  NumberCodes whole;
  std::vector<std::vector<std::int32_t>> merged(found.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (const double value : std::exchange(found[i], {})) merged[i].push_back(whole.code(value));
  }
  parallel_for_items(rows, [&](std::int64_t row) { words.codes[row] = merged[row / step][words.codes[row]]; });
  for (const double value : whole.values)
    words.distinct.push_back(column.holds_days ? date_text(value) : number_text(value));
  return words;
}

void DateOrder::follow(const Table& piece, int column, CellRules& rules) {
  const std::optional<bool> shown = shows_day_first(piece.columns[column]);
  if (shown && taken_ && shown != taken_) {
    throw InputError(
        fmt::format("{} has dates with the {} first from about here on, but those before were read the other way. "
                    "Set data.date_order, or mend the dates.",
                    piece.place(0, column), *shown ? "day" : "month"));
  }
  if (shown) shown_ = shown;
  if (shown_) rules.day_first = shown_;
  taken_ = rules.day_first;
}

std::optional<bool> shows_day_first(const Column& column) {
  if (!column.words) return std::nullopt;
  for (const std::string& word : column.words->distinct) {
    const bool day_first = parse_date(word, true).has_value();
    if (day_first != parse_date(word, false).has_value()) return day_first;
  }
  return std::nullopt;
}

std::string loose_label(const std::string& label) {
  return fold_case(label.substr(0, label.find_last_not_of('.') + 1));
}

void warn_of_like_words(const Table& table, int column, const char* advice) {
  const Words& words = *table.columns[column].words;
  std::unordered_map<std::string, std::size_t> seen;
  for (std::size_t code = 0; code < words.distinct.size(); ++code) {
    auto [other, own] = std::pair(seen.emplace(loose_label(words.distinct[code]), code).first->second, code);
    if (other == own || words.distinct[code].size() < 2) continue;
    const auto count = [&](std::size_t i) { return std::ranges::count(words.codes, static_cast<std::int32_t>(i)); };
    if (count(own) > count(other)) std::swap(own, other);
    warn(fmt::format("{} holds {}, which is kept apart from {}. If they are one, {}.",
                     table.place(first_row_of(words, own), column), in_quotes(words.distinct[own]),
                     in_quotes(words.distinct[other]), advice));
    return;
  }
}

bool is_missing_at(const Column& column, std::int64_t row) {
  return column.words ? column.words->codes[row] < 0 : std::isnan(column.number(row));
}

CategoryIndex::CategoryIndex(const std::vector<std::string>& known) {
  for (std::int32_t i = 0; i < std::ssize(known); ++i) places_.emplace(known[i], i);
  for (std::int32_t i = 0; i < std::ssize(known); ++i) {
    if (const auto spelling = canonical(known[i])) places_.emplace(*spelling, i);
  }
}

std::int32_t CategoryIndex::find(std::string_view word) const {
  auto found = places_.find(word);
  if (found != places_.end()) return found->second;
  if (const auto spelling = canonical(word)) found = places_.find(*spelling);
  return found == places_.end() ? -1 : found->second;
}

std::vector<std::int32_t> places_among(const std::vector<std::string>& words, const std::vector<std::string>& known) {
  const CategoryIndex index(known);
  std::vector<std::int32_t> places(words.size());
  std::ranges::transform(words, places.begin(), [&](const std::string& word) { return index.find(word); });
  return places;
}

}  // namespace lamina::tables
