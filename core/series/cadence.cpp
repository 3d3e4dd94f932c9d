#include "series/cadence.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <limits>
#include <optional>

#include "table/cells.h"
#include "table/text.h"
#include "table/time_text.h"

namespace lamina::series {
namespace {

namespace chrono = std::chrono;
using tables::days_in_year;
using tables::seconds_in_day;
using Unit = Cadence::Unit;

/// 1970-01-05.
constexpr double first_monday = 4;

chrono::year_month_day date_of(double time) { return chrono::sys_days(chrono::days(std::lround(std::floor(time)))); }
chrono::day last_day(chrono::year_month month) { return (month / chrono::last).day(); }
bool ends_month(chrono::year_month_day date) { return date.day() == last_day(date.year() / date.month()); }

double whole_weeks(double time) { return std::floor((time - first_monday) / 7); }
double day_of_week(double time) { return time - first_monday - 7 * whole_weeks(time); }

/// How many working days of its week lie before this day.
int working_days_before(double day, const Cadence& cadence) {
  return std::popcount(static_cast<unsigned>(cadence.working_days) &
                       ((1U << std::clamp(std::lround(day), 0L, 7L)) - 1));
}

/// A time on a scale where the steps of this unit are even.
double position_of(double time, const Cadence& cadence) {
  if (cadence.unit == Unit::plain) return time;
  if (cadence.unit == Unit::weekdays) {
    return working_days_before(7, cadence) * whole_weeks(time) +
           working_days_before(std::floor(day_of_week(time)), cadence) + time - std::floor(time);
  }
  const chrono::year_month_day date = date_of(time);
  return 12.0 * static_cast<int>(date.year()) + static_cast<unsigned>(date.month());
}

double median_step(std::span<const Interval> intervals, const Cadence& cadence) {
  std::vector<double> steps;
  for (const Interval& interval : intervals) steps.push_back(steps_in(interval, cadence));
  const auto middle = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::ranges::nth_element(steps, middle);
  return *middle;
}

bool spans_whole_months(Interval interval) {
  const chrono::year_month_day from = date_of(interval.from), to = date_of(interval.to);
  return interval.to - interval.from >= 28 && (from.day() == to.day() || (ends_month(from) && ends_month(to)));
}

bool skips_weekends(std::span<const Interval> intervals) {
  const auto in_week = [](Interval interval) { return day_of_week(interval.from) < 5 && day_of_week(interval.to) < 5; };
  const auto over_weekend = [](Interval interval) { return whole_weeks(interval.to) > whole_weeks(interval.from); };
  return std::ranges::all_of(intervals, in_week) && std::ranges::any_of(intervals, over_weekend);
}

/// The days of the week that usually have a row, where others have none. A rare row on a day off changes nothing.
std::optional<Cadence> working_week(std::span<const Interval> intervals) {
  constexpr int longest_holiday = 4;
  Cadence cadence{Unit::weekdays, 1, Cadence::monday_to_friday, longest_holiday};
  std::array<std::int64_t, 7> rows = {};
  for (const Interval& interval : intervals) ++rows[std::clamp(static_cast<int>(day_of_week(interval.to)), 0, 6)];
  const std::int64_t most = std::ranges::max(rows);
  // With fewer than three weeks of rows, an absent day may be chance, so only weekends count as days off.
  if (most < 3) return skips_weekends(intervals) ? std::optional(cadence) : std::nullopt;
  cadence.working_days = 0;
  for (int day = 0; day < 7; ++day) cadence.working_days |= 4 * rows[day] > most ? 1 << day : 0;
  const int count = working_days_before(7, cadence);
  cadence.holidays = std::min(longest_holiday, count - 1);
  if (count < 2 || count == 7 || std::abs(median_step(intervals, cadence) - 1) > 0.1) return std::nullopt;
  return cadence;
}

/// The step of dates in days. A difference of two dates is only good to about a microsecond, which would add up over a
/// long forecast. So this takes the mean of the intervals near the median, and rounds it where only noise is lost.
double exact_step(std::span<const Interval> intervals, double median) {
  constexpr double microsecond = 1e-6 / seconds_in_day;
  double farthest = 0x1p14;
  for (const Interval& interval : intervals)
    farthest = std::max({farthest, std::abs(interval.from), std::abs(interval.to)});
  const double noise = 2 * std::numeric_limits<double>::epsilon() * farthest;
  // The errors of consecutive intervals cancel, so each unbroken run of them adds the noise only once.
  double excess = 0, count = 0, runs = 0, end = NAN;
  for (const Interval& interval : intervals) {
    const double deviation = interval.to - interval.from - median;
    if (std::abs(deviation) > microsecond + 2 * noise) continue;
    excess += deviation;
    ++count;
    runs += interval.from == end ? 0 : 1;
    end = interval.to;
  }
  const double mean = median + excess / count;
  const int resolved = tables::microseconds_resolved(farthest);
  for (const double in_day : {seconds_in_day * 1e5, seconds_in_day * 1e6}) {
    const double rounded = std::round(mean * in_day) / in_day;
    const bool can_be_written = std::fmod(std::round(rounded / microsecond), resolved) == 0;
    if (rounded > 0 && can_be_written && std::abs(rounded - mean) <= noise * runs / count) return rounded;
  }
  // The times of any other step are rounded when they are written, which must be a small part of a step.
  if (mean >= (resolved == 1 ? 10 : 1e6) * microsecond) return mean;
  throw InputError(
      fmt::format("The times are about {:.4g} microseconds apart, but these dates are held only in steps of {}. "
                  "Give data.time as plain numbers, such as the seconds since the first row.",
                  mean / microsecond, tables::counted(resolved, "microsecond")));
}

}  // namespace

Cadence find_cadence(std::span<const Interval> intervals, const Window& window) {
  if (intervals.empty()) return {};
  const double step = median_step(intervals, {});
  if (!window.has_dates) return {Unit::plain, step};
  if (2 * std::ranges::count_if(intervals, spans_whole_months) > std::ssize(intervals))
    return {Unit::months, std::max(1.0, median_step(intervals, {Unit::months}))};
  if (window.is_first_version) {
    if (step == 1 && skips_weekends(intervals)) return {Unit::weekdays, 1};
  } else if (step > 0.9 && step < 6) {
    if (const std::optional<Cadence> week = working_week(intervals)) return *week;
  }
  return {Unit::plain, exact_step(intervals, step)};
}

double step_length(const Cadence& cadence) {
  if (cadence.unit == Unit::weekdays) return 7.0 / working_days_before(7, cadence);
  return cadence.step * (cadence.unit == Unit::months ? days_in_year / 12 : 1);
}

double steps_in(Interval interval, const Cadence& cadence) {
  const double distance = position_of(interval.to, cadence) - position_of(interval.from, cadence);
  return (distance - (step_length(cadence) < 1 ? interval.clock_change : 0)) / cadence.step;
}

bool is_one_step(Interval interval, const Cadence& cadence) {
  const double steps = steps_in(interval, cadence);
  // There is no lower limit, since a row on a day off lies 0 steps before the next working day.
  return cadence.holidays > 0 ? steps < cadence.holidays + 1.5 : std::abs(steps - 1) < 0.5;
}

int day_after_month_end(std::span<const double> times) {
  constexpr int longest_month = 31;
  const auto inside = std::ranges::find_if_not(times, ends_month, date_of);
  if (inside == times.end()) return longest_month;
  const chrono::day day = date_of(*inside).day();
  const auto keeps_day = [&](chrono::year_month_day date) {
    return date.day() == std::min(day, last_day(date.year() / date.month()));
  };
  return std::ranges::all_of(times, keeps_day, date_of) ? static_cast<int>(unsigned{day}) : longest_month;
}

double time_after(double time, int steps, const Cadence& cadence, int after_month_end) {
  if (cadence.unit == Unit::plain) return time + steps * cadence.step;
  if (cadence.unit == Unit::weekdays) {
    const int in_week = working_days_before(7, cadence);
    const int passed = working_days_before(std::floor(day_of_week(time)) + 1, cadence) + steps - 1;
    const int weeks = passed / in_week;
    int day = 0;
    while (working_days_before(day + 1, cadence) <= passed % in_week) ++day;
    return first_monday + 7 * (whole_weeks(time) + weeks) + day + (time - std::floor(time));
  }
  const chrono::year_month_day date = date_of(time);
  const chrono::year_month month = date.year() / date.month() + chrono::months(std::lround(steps * cadence.step));
  const chrono::day day = std::min(ends_month(date) ? chrono::day(after_month_end) : date.day(), last_day(month));
  return static_cast<double>(chrono::sys_days(month / day).time_since_epoch().count()) + (time - std::floor(time));
}

std::string time_text(double time, bool has_dates, bool with_clock) {
  // The last digits of a fraction are rounding noise, but those of a whole number, such as a timestamp, are not.
  if (!has_dates) return time == std::floor(time) ? fmt::format("{}", time) : fmt::format("{:.14g}", time);
  const auto [day, clock] = tables::day_and_clock(time);
  const chrono::year_month_day date = date_of(day);
  std::string text = fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                                 static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  if (clock == 0 && !with_clock) return text;
  const std::int64_t seconds = clock / 1'000'000, fraction = clock % 1'000'000;
  text += fmt::format(" {:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  if (fraction == 0) return text;
  return text + (fraction % 1000 == 0 ? fmt::format(".{:03}", fraction / 1000) : fmt::format(".{:06}", fraction));
}

std::string cadence_text(const Window& window) {
  const auto amount = [](double count, const char* unit) {
    const std::string number = fmt::format("{:g}", count);
    return fmt::format("{} {}{}", number, unit, number == "1" ? "" : "s");
  };
  const Unit unit = window.cadence.unit;
  const double step = window.cadence.step;
  if (!window.has_dates) return fmt::format("{:g}", step);
  if (unit != Unit::plain) return amount(step, unit == Unit::months ? "month" : "working day");
  for (const auto& [in_day, name] : {std::pair{1, "day"}, {24, "hour"}, {1440, "minute"}}) {
    if (step * in_day > 0.999) return amount(step * in_day, name);
  }
  return amount(step * seconds_in_day, "second");
}

double year_of(double day) { return 1970 + day / days_in_year; }

}  // namespace lamina::series
