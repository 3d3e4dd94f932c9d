#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "table/cells.h"
#include "table/text.h"
#include "table/time_text.h"

namespace lamina::tables {
namespace {

/// A day, month or year as written. `digits` is 0 for a month's name.
struct Field {
  int value = 0;
  int digits = 0;
};

class DateReader {
 public:
  explicit DateReader(std::string_view text) : rest_(text) {}

  std::optional<double> read(bool day_first) {
    const auto days = date(day_first);
    if (!days || rest_.empty()) return days;
    if (!skip("T ,")) return std::nullopt;
    const auto seconds = time();
    if (!seconds || !rest_.empty()) return std::nullopt;
    return *days + *seconds / seconds_in_day;
  }

  bool is_time_alone() { return time().has_value() && rest_.empty(); }

 private:
  bool skip(std::string_view letters) {
    const std::size_t count = std::min(rest_.find_first_not_of(letters), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  bool skip_word(std::string_view lower) {
    if (!equals_lower(rest_.substr(0, lower.size()), lower)) return false;
    rest_.remove_prefix(lower.size());
    return true;
  }

  std::optional<Field> digits(int most) {
    Field field;
    for (; field.digits < most && !rest_.empty() && is_digit(rest_[0]); rest_.remove_prefix(1)) {
      field = {field.value * 10 + (rest_[0] - '0'), field.digits + 1};
    }
    return field.digits > 0 ? std::optional(field) : std::nullopt;
  }

  std::optional<Field> field() {
    if (const auto number = digits(4)) return number;
    for (int month = 0; month < 12; ++month) {
      if (skip_word(month_names[month]) || skip_word(month_names[month].substr(0, 3))) return Field{month + 1, 0};
    }
    return std::nullopt;
  }

  static std::optional<double> days_of(Field year, Field month, Field day) {
    if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits < 1 || day.digits > 2) return {};
    // Two digits mean 1969 to 2068, as in POSIX.
    if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;
    const auto date = std::chrono::year(year.value) / month.value / day.value;
    if (!date.ok()) return std::nullopt;
    return std::chrono::sys_days(date).time_since_epoch().count();
  }

  std::optional<double> date(bool day_first) {
    constexpr std::string_view separators = "-/., ";
    const auto a = field();
    const char mark = rest_.empty() ? '\0' : rest_[0];
    if (!a || !skip(separators)) return std::nullopt;
    const auto b = field();
    if (!b) return std::nullopt;
    if (rest_.empty()) {
      if (a->digits == 0 && b->digits == 4) return days_of(*b, *a, {1, 1});
      return a->digits == 4 && b->digits == 2 && mark == '-' ? days_of(*a, *b, {1, 1}) : std::nullopt;
    }
    const bool named = a->digits == 0 || b->digits == 0;
    if (!named && (rest_[0] != mark || mark == ' ' || mark == ',')) return std::nullopt;
    const auto c = skip(separators) ? digits(4) : std::nullopt;
    if (!c) return std::nullopt;
    if (a->digits == 4) return days_of(*a, *b, *c);
    if (a->digits == 0) return days_of(*c, *a, *b);
    // 1.2.10 is more likely a version than a date.
    if (!named && mark == '.' && c->digits == 2 && a->digits + b->digits < 4) return std::nullopt;
    return named || mark == '.' || day_first ? days_of(*c, *b, *a) : days_of(*c, *a, *b);
  }

  std::optional<double> time() {
    const auto hour = digits(2);
    const auto minute = skip(":") ? digits(2) : std::nullopt;
    const auto second = skip(":") ? digits(2) : Field{};
    if (!hour || !minute || !second || hour->value > 24 || minute->value > 59 || second->value > 60) return {};
    double seconds = hour->value * 3600 + minute->value * 60 + second->value;
    if (skip(".,")) {
      for (double unit = 0.1; const auto digit = digits(1); unit /= 10) seconds += unit * digit->value;
    }
    skip(" \u202F");
    if (skip_word("am") && hour->value == 12) seconds -= 12 * 3600;
    if (skip_word("pm") && hour->value < 12) seconds += 12 * 3600;
    skip(" ");
    if (skip_word("z") || skip_word("utc") || skip_word("gmt") || rest_.empty()) return seconds;
    const int sign = skip("+") ? 1 : skip("-") ? -1 : 0;
    const auto zone_hours = digits(2);
    skip(":");
    if (sign == 0 || !zone_hours) return std::nullopt;
    return seconds - sign * (zone_hours->value * 3600 + digits(2).value_or(Field{}).value * 60);
  }

  std::string_view rest_;
};

}  // namespace

std::optional<double> parse_date(std::string_view cell, bool day_first) {
  return DateReader(trim(cell)).read(day_first);
}

std::string date_text(double days) {
  // The calendar's years end at 32,767. A number that is far from any date is written as it is.
  if (!(std::abs(days) < 1e7)) return number_text(days);
  const auto [whole_days, time] = day_and_clock(days);
  const auto day = std::chrono::days(std::llround(whole_days));
  const std::chrono::year_month_day date{std::chrono::sys_days(day)};
  std::string text = fmt::format("{:04}-{:02}-{:02}", int{date.year()}, unsigned{date.month()}, unsigned{date.day()});
  if (time == 0) return text;
  const std::int64_t seconds = time / 1'000'000;
  text += fmt::format(" {:02}:{:02}:{:02}.{:06}", seconds / 3600, seconds / 60 % 60, seconds % 60, time % 1'000'000);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

bool is_clock_time(std::string_view cell) {
  cell = trim(cell);
  // Two digits of minutes tell a time from a ratio such as 4:3.
  const std::size_t colon = cell.find(':');
  return colon != std::string_view::npos && colon + 2 < cell.size() && is_digit(cell[colon + 2]) &&
         DateReader(cell).is_time_alone();
}

}  // namespace lamina::tables
