#pragma once

// The times of a series as people write them. A cell is taken apart into fields and the text between them, so that a
// later time can be written the same way. `parse_date` knows fewer forms, since it must tell dates from other text.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "table/table.h"

namespace lamina::tables {

/// What a piece of a written time stands for. `none` is text that is copied.
enum class TimeField {
  none,
  year,
  half_year,
  quarter,
  month,
  month_name,
  week,
  day_of_week,
  day_name,
  day,
  ordinal,
  hour,
  minute,
  second,
  fraction,
  meridiem,
};

/// How to read numbers that could be several things. `year_first` is 23-12-31 and 231231, `weeks` is 202352 and
/// `quarters` is 20234. In the other two, six digits are a year and a month.
enum class DateForm { day_first, month_first, year_first, weeks, quarters };

/// Stands between the cells of a time that has several columns.
inline constexpr char time_cell_separator = '\x1f';

/// The conventions of a column of times, which a single cell may not reveal.
struct TimeStyle {
  DateForm form = DateForm::day_first;
  /// For a time in several columns: what a lone number means in each.
  std::vector<TimeField> columns = {};
  /// A year of two digits lies in the hundred years that end with this one.
  int last_year = 2049;
  /// A bit for each TimeField that is written with a single digit, or as a whole name.
  unsigned plain_fields = 0;
};

struct Moment {
  /// Days since 1970 in local time. `end` is the end of the day, or of the longer period, that the text names.
  double start = 0;
  double end = 0;
  /// How many days that clock is ahead of UTC, where the text says.
  std::optional<double> offset = {};
  /// The year as it was written, if it has two digits.
  std::optional<int> short_year = {};
  bool has_day = false;
  bool has_clock = false;
  bool depends_on_form = false;
  /// As in TimeStyle.
  unsigned plain_fields = 0;
};

/// The text behind a column of times.
struct WrittenTimes {
  Words cells;
  /// `Moment::offset` for each distinct cell, or 0.
  std::vector<double> offsets;
  TimeStyle style;
};

/// The power of ten of microseconds that a double surely holds of this date. It is 1 from 1881 to 2058.
int microseconds_resolved(double days);

struct DayAndClock {
  double day = 0;
  std::int64_t microseconds = 0;

  bool operator==(const DayAndClock&) const = default;
};

/// Whole days since 1970 and the time of day, rounded to `microseconds_resolved`.
DayAndClock day_and_clock(double days);

std::optional<Moment> parse_time(std::string_view text, const TimeStyle& style);

/// Writes `days` as `example` is written, with its zone. Nothing where that form cannot hold this time.
std::optional<std::string> write_time(double days, std::string_view example, TimeStyle style);

}  // namespace lamina::tables
