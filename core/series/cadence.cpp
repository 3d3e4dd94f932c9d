#include "series/cadence.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

namespace lamina::series {
namespace {

namespace chrono = std::chrono;
using Unit = Cadence::Unit;

constexpr double seconds_in_day = 86'400;
/// 1970-01-05.
constexpr double first_monday = 4;

chrono::year_month_day date_of(double time) { return chrono::sys_days(chrono::days(std::lround(std::floor(time)))); }
chrono::day last_day(chrono::year_month month) { return (month / chrono::last).day(); }
bool ends_month(chrono::year_month_day date) { return date.day() == last_day(date.year() / date.month()); }

double whole_weeks(double time) { return std::floor((time - first_monday) / 7); }
double day_of_week(double time) { return time - first_monday - 7 * whole_weeks(time); }

/// A time on a scale where the steps of this unit are even.
double position_of(double time, Unit unit) {
  if (unit == Unit::plain) return time;
  if (unit == Unit::weekdays) return 5 * whole_weeks(time) + day_of_week(time);
  const chrono::year_month_day date = date_of(time);
  return 12.0 * static_cast<int>(date.year()) + static_cast<unsigned>(date.month());
}

double median_step(std::span<const Interval> intervals, Unit unit) {
  std::vector<double> steps;
  for (const Interval& interval : intervals) steps.push_back(steps_in(interval, {unit, 1}));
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

}  // namespace

Cadence find_cadence(std::span<const Interval> intervals, bool has_dates) {
  if (intervals.empty()) return {};
  const double step = median_step(intervals, Unit::plain);
  if (!has_dates) return {Unit::plain, step};
  if (2 * std::ranges::count_if(intervals, spans_whole_months) > std::ssize(intervals))
    return {Unit::months, std::max(1.0, median_step(intervals, Unit::months))};
  if (step == 1 && skips_weekends(intervals)) return {Unit::weekdays, 1};
  // A difference of two dates is only good to about a microsecond, which would add up over a long forecast.
  return {Unit::plain, std::max(1.0, std::round(step * seconds_in_day * 1e5)) / (seconds_in_day * 1e5)};
}

double steps_in(Interval interval, const Cadence& cadence) {
  return (position_of(interval.to, cadence.unit) - position_of(interval.from, cadence.unit)) / cadence.step;
}

double time_after(double time, int steps, const Cadence& cadence) {
  const double position = position_of(time, cadence.unit) + steps * cadence.step;
  if (cadence.unit == Unit::plain) return position;
  if (cadence.unit == Unit::weekdays) return first_monday + position + 2 * std::floor(position / 5);
  const chrono::year_month_day date = date_of(time);
  const chrono::year_month month = date.year() / date.month() + chrono::months(std::lround(steps * cadence.step));
  const chrono::day day = ends_month(date) ? last_day(month) : std::min(date.day(), last_day(month));
  return static_cast<double>(chrono::sys_days(month / day).time_since_epoch().count()) + time - std::floor(time);
}

std::string time_text(double time, bool has_dates, bool with_clock) {
  if (!has_dates) return fmt::format("{:.14g}", time);
  constexpr std::int64_t day_length = 86'400'000;
  const double day = std::floor(time + 0.5 / day_length);
  const std::int64_t clock = std::max<std::int64_t>(0, std::llround((time - day) * day_length));
  const chrono::year_month_day date = date_of(day);
  std::string text = fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                                 static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  if (clock == 0 && !with_clock) return text;
  text += fmt::format(" {:02}:{:02}:{:02}", clock / 3'600'000, clock / 60'000 % 60, clock / 1000 % 60);
  return clock % 1000 == 0 ? text : text + fmt::format(".{:03}", clock % 1000);
}

std::string cadence_text(const Window& window) {
  const auto amount = [](double count, const char* unit) {
    const std::string number = fmt::format("{:g}", count);
    return fmt::format("{} {}{}", number, unit, number == "1" ? "" : "s");
  };
  const auto [unit, step] = window.cadence;
  if (!window.has_dates) return fmt::format("{:g}", step);
  if (unit != Unit::plain) return amount(step, unit == Unit::months ? "month" : "weekday");
  for (const auto& [in_day, name] : {std::pair{1, "day"}, {24, "hour"}, {1440, "minute"}}) {
    if (step * in_day > 0.999) return amount(step * in_day, name);
  }
  return amount(step * seconds_in_day, "second");
}

double year_of(double day) { return 1970 + day / 365.2425; }

}  // namespace lamina::series
