#include "table/time_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <cmath>

#include "table/cells.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

namespace chrono = std::chrono;
using enum TimeField;

constexpr std::array<std::string_view, 7> day_names = {"monday", "tuesday",  "wednesday", "thursday",
                                                       "friday", "saturday", "sunday"};
/// Words that say what the number beside them is.
constexpr std::pair<std::string_view, TimeField> markers[] = {{"q", quarter}, {"qtr", quarter}, {"quarter", quarter},
                                                              {"w", week},    {"wk", week},     {"week", week},
                                                              {"m", month},   {"h", half_year}, {"s", half_year}};

unsigned bit(TimeField field) { return 1U << static_cast<unsigned>(field); }
bool is_letter(char letter) { return std::isalpha(static_cast<unsigned char>(letter)) != 0; }

/// The position, counted from 1, of the name that `word` is or abbreviates, or 0.
int find_name(std::string_view word, std::span<const std::string_view> names) {
  const auto found = std::ranges::find_if(names, [&](std::string_view name) {
    return word.size() >= 3 && equals_lower(word, name.substr(0, word.size()));
  });
  return found == names.end() ? 0 : static_cast<int>(found - names.begin()) + 1;
}

/// The Monday of ISO 8601's first week, which is the one that has 4 January.
chrono::sys_days first_monday(int of_year) {
  const chrono::sys_days fourth = chrono::year(of_year) / 1 / 4;
  return fourth - (chrono::weekday(fourth) - chrono::Monday);
}

/// A run of digits, a run of letters, or one other character.
struct Token {
  std::string_view text;
  TimeField field = none;
  int value = 0;
  /// It is part of the zone, or a word that has been understood.
  bool is_known = false;

  bool is_number() const { return !text.empty() && is_digit(text[0]); }
  bool is_word() const { return !text.empty() && is_letter(text[0]); }
  bool is_free_number() const { return is_number() && !is_known; }

  void read_as(TimeField meaning) {
    field = meaning;
    is_known = true;
    for (const char digit : text.substr(0, 9)) value = value * 10 + (digit - '0');
  }
};

/// One written time, with a meaning for each of its tokens.
class Fields {
 public:
  Fields(std::string_view text, const TimeStyle& style) : style_(style) {
    tokens_.reserve(24);
    while (!text.empty()) {
      const auto same_kind = [&](char c) {
        return is_digit(text[0]) ? is_digit(c) : is_letter(text[0]) && is_letter(c);
      };
      const std::size_t length = std::find_if_not(text.begin() + 1, text.end(), same_kind) - text.begin();
      tokens_.push_back({text.substr(0, length)});
      text.remove_prefix(length);
    }
    read_columns();
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
      if (tokens_[i].is_known) continue;
      if (tokens_[i].is_word()) read_word(i);
      if (tokens_[i].is_number()) read_number(i);
    }
    read_date();
  }

  const std::vector<Token>& tokens() const { return tokens_; }
  bool has(TimeField field) const { return find(field) != nullptr; }

  std::optional<Moment> moment() const {
    Moment result = found_;
    unsigned seen = 0;
    for (const Token& token : tokens_) {
      if ((token.is_number() || token.is_word()) && !token.is_known) return std::nullopt;
      if (token.field == none) continue;
      if ((seen & bit(token.field)) != 0) return std::nullopt;
      seen |= bit(token.field);
      if (token.is_word() ? token.text.size() > 4 : token.text.size() == 1) result.plain_fields |= bit(token.field);
    }
    if (!set_date(result) || !add_clock(result)) return std::nullopt;
    return result;
  }

 private:
  const Token* find(TimeField field) const {
    const auto found = std::ranges::find(tokens_, field, &Token::field);
    return found == tokens_.end() ? nullptr : &*found;
  }
  int value(TimeField field, int otherwise) const { return has(field) ? find(field)->value : otherwise; }
  /// An empty token past either end. An index below 0 wraps around, so `at(i - 1)` is safe at the start.
  Token at(std::size_t i) const { return i < tokens_.size() ? tokens_[i] : Token(); }

  void read_columns() {
    const auto is_edge = [&](std::size_t i) { return at(i).text.empty() || at(i).text[0] == time_cell_separator; };
    for (std::size_t i = 0, column = 0; i < tokens_.size() && column < style_.columns.size(); ++i) {
      column += is_edge(i) ? 1 : 0;
      const bool is_alone = is_edge(i - 1) && is_edge(i + 1) && tokens_[i].is_number() && tokens_[i].text.size() <= 4;
      if (is_alone && style_.columns[column] != none) tokens_[i].read_as(style_.columns[column]);
    }
  }

  void read_word(std::size_t i) {
    Token& token = tokens_[i];
    const auto is_marker = [&](const auto& marker) { return equals_lower(token.text, marker.first); };
    token.is_known = true;
    if ((token.value = find_name(token.text, month_names)) > 0) {
      token.field = month_name;
    } else if (find_name(token.text, day_names) > 0) {
      token.field = day_name;
    } else if (equals_any_lower(token.text, {"st", "nd", "rd", "th"})) {
      token.field = ordinal;
    } else if (equals_any_lower(token.text, {"am", "pm"})) {
      token.field = meridiem;
      token.value = equals_lower(token.text, "pm") ? 12 : 0;
      read_zone(i + 1);
    } else if (const auto* marker = std::ranges::find_if(markers, is_marker); marker != std::end(markers)) {
      // The number comes first in 4Q19.
      const bool is_before = at(i - 1).is_free_number() && at(i - 1).text.size() == 1;
      const std::size_t number = is_before ? i - 1 : at(i + 1).is_number() ? i + 1 : i + 2;
      token.is_known = at(number).is_free_number();
      if (token.is_known) tokens_[number].read_as(marker->second);
    } else {
      token.is_known = equals_any_lower(token.text, {"t", "fy", "cy", "y", "of"});
    }
  }

  void read_number(std::size_t i) {
    const std::size_t digits = tokens_[i].text.size();
    if (at(i + 1).text == ":" && at(i + 2).is_number() && digits <= 2) {
      tokens_[i].read_as(hour);
      tokens_[i += 2].read_as(minute);
      if (at(i + 1).text == ":" && at(i + 2).is_number()) tokens_[i += 2].read_as(second);
      if (tokens_[i].field == second && equals_any_lower(at(i + 1).text, {".", ","}) && at(i + 2).is_number())
        tokens_[i += 2].read_as(fraction);
      read_zone(i + 1);
    } else if (equals_lower(at(i - 1).text, "t") && at(i - 2).is_number()) {
      read_zone(divide(i, {{hour, 2}, {minute, 2}, {second, 2}}));
    } else if (digits >= 8) {
      read_zone(divide(i, {{year, 4}, {month, 2}, {day, 2}, {hour, 2}, {minute, 2}, {second, 2}}));
    } else if (digits > 4) {
      found_.depends_on_form = true;
      if (style_.form == DateForm::quarters) {
        divide(i, {{year, 4}, {quarter, 1}});
      } else if (style_.form == DateForm::year_first) {
        divide(i, {{year, 2}, {month, 2}, {day, 2}});
      } else {
        divide(i, {{year, 4}, {style_.form == DateForm::weeks ? week : month, 2}});
      }
    }
  }

  /// Cuts a run of digits into as many of these fields as it holds, and returns the place after them. Digits that are
  /// left over have no meaning, which makes the time invalid.
  std::size_t divide(std::size_t i, std::initializer_list<std::pair<TimeField, std::size_t>> layout) {
    for (const auto& [field, digits] : layout) {
      const std::string_view text = tokens_[i].text;
      if (text.size() < digits) break;
      tokens_[i].text = text.substr(0, digits);
      tokens_[i++].read_as(field);
      if (text.size() == digits) return i;
      tokens_.insert(tokens_.begin() + static_cast<std::ptrdiff_t>(i), Token{text.substr(digits)});
    }
    has_spare_digits_ = true;
    return i;
  }

  void read_zone(std::size_t i) {
    while (at(i).text == " ") ++i;
    if (equals_any_lower(at(i).text, {"z", "utc", "gmt"})) {
      tokens_[i++].is_known = true;
      found_.offset = 0;
    }
    if (!equals_any_lower(at(i).text, {"+", "-"}) || !at(i + 1).is_free_number() || at(i + 1).text.size() > 4) return;
    Token& hours = tokens_[i + 1];
    hours.read_as(none);
    int minutes = hours.text.size() > 2 ? hours.value / 100 * 60 + hours.value % 100 : hours.value * 60;
    if (at(i + 2).text == ":" && at(i + 3).is_free_number() && at(i + 3).text.size() == 2) {
      tokens_[i + 3].read_as(none);
      minutes += tokens_[i + 3].value;
    }
    found_.offset = (tokens_[i].text == "-" ? -minutes : minutes) / 1440.0;
  }

  /// Gives the numbers that are left their meaning, by their count, their lengths and the column's form.
  void read_date() {
    std::vector<Token*> free;
    for (Token& token : tokens_) {
      if (token.is_free_number()) free.push_back(&token);
    }
    if (free.empty()) return;
    std::vector<TimeField> order;
    const bool has_month = has(month) || has(month_name);
    if (!has_month && !has(week) && !has(quarter) && !has(half_year)) order.push_back(month);
    if (free.size() > order.size() + (has(year) ? 0 : 1) && !has(day)) order.push_back(has(week) ? day_of_week : day);
    if (!has(year)) {
      const bool is_ambiguous = free.size() > 1 && free.front()->text.size() != 4 && free.back()->text.size() != 4;
      const bool year_first = free.front()->text.size() == 4 || (is_ambiguous && style_.form == DateForm::year_first);
      // No convention puts the month first between dots.
      const bool has_dots = free.size() == 3 && free.front()[1].text == ".";
      if (!year_first && (has_dots || style_.form != DateForm::month_first)) std::ranges::reverse(order);
      found_.depends_on_form |= is_ambiguous || (!year_first && free.size() == 3);
      if (free.size() == 1 && free.front()->text.size() == 4) order.clear();
      order.insert(year_first ? order.begin() : order.end(), year);
    }
    if (order.size() != free.size()) return;
    for (std::size_t i = 0; i < free.size(); ++i) free[i]->read_as(order[i]);
  }

  bool set_date(Moment& result) const {
    const Token* written_year = find(year);
    if (has_spare_digits_ || written_year == nullptr) return false;
    int number = written_year->value;
    if (written_year->text.size() <= 2 && (written_year->text.size() == 2 || !style_.columns.empty())) {
      result.short_year = number;
      number = style_.last_year - (style_.last_year - number) % 100;
    } else if (written_year->text.size() != 4) {
      return false;
    }
    const auto count = [](chrono::sys_days date) { return static_cast<double>(date.time_since_epoch().count()); };
    result.has_day = has(day) || has(day_of_week);
    if (has(week)) {
      const int weeks = value(week, 1), days = value(day_of_week, 1);
      if (weeks < 1 || weeks > 53 || days < 1 || days > 7 || has(day)) return false;
      result.start = count(first_monday(number)) + 7 * (weeks - 1) + days - 1;
      result.end = result.start + (result.has_day ? 1 : 7);
      return result.start < count(first_monday(number + 1));
    }
    const bool has_month = has(month) || has(month_name);
    const int months = has_month ? 1 : has(quarter) ? 3 : has(half_year) ? 6 : 12;
    const int period = value(month, value(month_name, value(quarter, value(half_year, 1))));
    if (period < 1 || period > 12 / months || value(day, 1) > 31 || (has(day) && !has_month)) return false;
    const chrono::year_month_day date = chrono::year(number) / ((period - 1) * months + 1) / value(day, 1);
    if (!date.ok()) return false;
    result.start = count(date);
    result.end = result.has_day ? result.start + 1 : count(date + chrono::months(months));
    return true;
  }

  bool add_clock(Moment& result) const {
    result.has_clock = has(hour);
    if (!has(hour)) return !has(minute) && !has(meridiem);
    if (value(hour, 0) > 24 || value(minute, 0) > 59 || value(second, 0) > 60 || !result.has_day) return false;
    const int hours = has(meridiem) && value(hour, 0) <= 12 ? value(hour, 0) % 12 + value(meridiem, 0) : value(hour, 0);
    double seconds = hours * 3600 + value(minute, 0) * 60 + value(second, 0);
    if (const Token* digits = find(fraction))
      seconds += digits->value / std::pow(10.0, std::min<std::size_t>(digits->text.size(), 9));
    result.start += seconds / seconds_in_day;
    return true;
  }

  const TimeStyle& style_;
  std::vector<Token> tokens_;
  Moment found_;
  bool has_spare_digits_ = false;
};

/// `lower` in the letter case of `example`.
std::string cased_like(std::string_view lower, std::string_view example) {
  std::string word(lower);
  for (std::size_t i = 0; i < word.size(); ++i) {
    if (std::isupper(example[std::min<std::size_t>(i, 1)]) != 0) word[i] = static_cast<char>(std::toupper(word[i]));
  }
  return word;
}

/// A time, taken apart for writing.
struct Clock {
  explicit Clock(double days) {
    const DayAndClock time = day_and_clock(days);
    midnight = chrono::sys_days(chrono::days(std::llround(time.day)));
    microseconds = time.microseconds;
  }

  /// The ISO week belongs to the year of its Thursday.
  int year_number(bool of_week) const {
    return static_cast<int>(
        chrono::year_month_day(midnight + chrono::days(of_week ? 4 - number(day_of_week) : 0)).year());
  }

  int number(TimeField field) const {
    const chrono::year_month_day date(midnight);
    const auto months = static_cast<int>(static_cast<unsigned>(date.month())) - 1;
    const auto seconds = static_cast<int>(microseconds / 1'000'000);
    switch (field) {
      case half_year:
        return months / 6 + 1;
      case quarter:
        return months / 3 + 1;
      case week:
        return static_cast<int>((midnight - first_monday(year_number(true))).count() / 7 + 1);
      case day_of_week:
      case day_name:
        return static_cast<int>(chrono::weekday(midnight).iso_encoding());
      case day:
        return static_cast<int>(static_cast<unsigned>(date.day()));
      case hour:
        return seconds / 3600;
      case minute:
        return seconds / 60 % 60;
      case second:
        return seconds % 60;
      default:
        return months + 1;
    }
  }

  chrono::sys_days midnight;
  std::int64_t microseconds;
};

std::string write_token(const Token& token, const Clock& clock, const Fields& example, const TimeStyle& style) {
  const bool is_plain = (style.plain_fields & bit(token.field)) != 0;
  const int number = clock.number(token.field);
  switch (token.field) {
    case none:
      return std::string(token.text);
    case year:
      return token.text.size() == 4 ? fmt::format("{:04}", clock.year_number(example.has(week)))
                                    : fmt::format("{:02}", clock.year_number(example.has(week)) % 100);
    case month_name:
    case day_name: {
      const std::string_view name = token.field == day_name ? day_names[number - 1] : month_names[number - 1];
      return cased_like(is_plain ? name : name.substr(0, 3), token.text);
    }
    case ordinal: {
      const int last = clock.number(day) / 10 == 1 ? 0 : clock.number(day) % 10;
      return cased_like(last == 1 ? "st" : last == 2 ? "nd" : last == 3 ? "rd" : "th", token.text);
    }
    case meridiem:
      return cased_like(clock.number(hour) < 12 ? "am" : "pm", token.text);
    case fraction:
      return fmt::format("{:0<{}}", fmt::format("{:06}", clock.microseconds % 1'000'000), token.text.size())
          .substr(0, token.text.size());
    default:
      return fmt::format("{:0{}}", token.field == hour && example.has(meridiem) ? (number + 11) % 12 + 1 : number,
                         is_plain ? 1 : 2);
  }
}

}  // namespace

int microseconds_resolved(double days) { return std::abs(days) < 0x1p15 ? 1 : std::abs(days) < 0x1p18 ? 10 : 1000; }

DayAndClock day_and_clock(double days) {
  constexpr double microseconds_in_day = seconds_in_day * 1e6;
  const double midnight = std::floor(days);
  const int unit = microseconds_resolved(days);
  const std::int64_t clock = unit * std::llround((days - midnight) * microseconds_in_day / unit);
  return static_cast<double>(clock) < microseconds_in_day ? DayAndClock{midnight, clock} : DayAndClock{midnight + 1, 0};
}

std::optional<Moment> parse_time(std::string_view text, const TimeStyle& style) {
  return Fields(trim(text), style).moment();
}

std::optional<std::string> write_time(double days, std::string_view example, TimeStyle style) {
  if (!(std::abs(days) < 2e6)) return std::nullopt;
  const Fields fields(trim(example), style);
  const Clock clock(days);
  std::string text;
  for (const Token& token : fields.tokens()) text += write_token(token, clock, fields, style);
  style.last_year = std::max(100, clock.year_number(false) + 1);
  const std::optional<Moment> again = parse_time(text, style);
  if (!again || day_and_clock(again->start) != day_and_clock(days)) return std::nullopt;
  return text;
}

}  // namespace lamina::tables
