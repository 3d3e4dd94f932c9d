#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace lamina::tables {

/// Empty, or a spelling of a missing value that no data set uses for anything else, such as NA or ?.
bool is_missing(std::string_view cell);

/// A spelling such as - or None, which means a missing value among numbers, but may be a category among words.
bool is_placeholder(std::string_view cell);

/// A number as a program or a spreadsheet writes it: 1e-3, +1, 1,234.5, (12), 12-, $5, 7%.
std::optional<double> parse_number(std::string_view cell, char decimal);

/// Digits with a leading zero, such as 007.
bool is_zero_padded(std::string_view cell);

/// A zero-padded number of at least three digits. Two digits, as in 07, are more likely a month or an hour than a code.
inline bool is_padded_code(std::string_view cell) { return cell.size() > 2 && is_zero_padded(cell); }

/// A whole number of so many digits that a double may not tell it from its neighbours.
bool is_long_integer(std::string_view cell);

/// The shortest text that reads back as `number`.
std::string number_text(double number);

std::optional<bool> parse_boolean(std::string_view cell);

inline constexpr std::array<std::string_view, 12> month_names = {"january",   "february", "march",    "april",
                                                                 "may",       "june",     "july",     "august",
                                                                 "september", "october",  "november", "december"};

inline constexpr double seconds_in_day = 86'400;
inline constexpr double days_in_year = 365.2425;

/// Days since 1970-01-01 UTC. `day_first` decides 01/02/2024, and no other form.
std::optional<double> parse_date(std::string_view cell, bool day_first);

/// Days since 1970 as "2024-01-31", or as "2024-01-31 06:00:00.5" where they have a time of day.
std::string date_text(double days);

/// A time of day without a date, such as 9:05.
bool is_clock_time(std::string_view cell);

/// Whether a cell is a number, a boolean or a date, in any convention.
bool is_typed(std::string_view cell);

}  // namespace lamina::tables
