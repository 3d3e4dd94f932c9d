#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "prepare/column_types.h"
#include "table/time_text.h"

namespace lamina::series {

/// Reads the time that these raw columns hold together. Each of them becomes days since 1970 on the file's own clock,
/// with `Column::written`. A lone column of plain numbers, or of dates that were never text, is left as it is.
/// `known` is the form of the training file, where that had dates.
void read_times(tables::Table& table, std::span<const int> columns, const tables::CellRules& rules,
                std::optional<tables::DateForm> known);

/// An end of a held-out range, which may be written as the file's times are, as a date that `split_rows` reads.
Value local_bound(const Value& bound, bool is_last, const tables::Column& times);

/// How many days the clock of this row's time is ahead of UTC.
double zone_offset(const tables::Column& times, std::int64_t row);

/// A time as the file writes that of `rows`: a cell for each of its columns. Empty where there is no such way.
std::vector<std::string> write_like(double time, const tables::Column& times, std::span<const std::int64_t> rows);

}  // namespace lamina::series
