#pragma once

#include <span>
#include <string>

#include "series/window.h"

namespace lamina::series {

// A date is a number of days since 1970.

/// Two neighbouring times of one series, on the file's own clock.
struct Interval {
  double from;
  double to;
  /// How far the clock was put forward between them, as for summer time. Only steps shorter than a day correct for it.
  double clock_change = 0;
};

/// The usual distance between neighbours: in months or working days where dates keep to those.
Cadence find_cadence(std::span<const Interval> intervals, const Window& window);

/// Whether the second time is the next after the first.
bool is_one_step(Interval interval, const Cadence& cadence);

/// The mean length of a step, in the time column's unit.
double step_length(const Cadence& cadence);

/// How many steps an interval takes. Not always a whole number.
double steps_in(Interval interval, const Cadence& cadence);

/// The day that follows the last day of a month in a monthly series with these times. It is 31, which stands for every
/// month's end, unless the times keep to an earlier day, such as the 28th, that also ends the shorter months.
int day_after_month_end(std::span<const double> times);

/// The time `steps` after `time`. With steps of months, the last day of a month leads to the day `after_month_end` of a
/// later one, or to its last day if it is shorter.
double time_after(double time, int steps, const Cadence& cadence, int after_month_end);

/// "1980", "2024-01-31" or, `with_clock`, "2024-01-31 06:00:00".
std::string time_text(double time, bool has_dates, bool with_clock = false);

/// "1", "3 months", "15 minutes".
std::string cadence_text(const Window& window);

/// A date as a year with a fraction, for an axis.
double year_of(double day);

}  // namespace lamina::series
