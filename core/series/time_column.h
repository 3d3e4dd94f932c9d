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

/// Converts an end of a held-out range from the form of the file's times to a date that `split_rows` reads.
Value local_bound(const Value& bound, bool is_last, const tables::Column& times);

/// How many days the clock of this row's time is ahead of UTC.
double zone_offset(const tables::Column& times, std::int64_t row);

/// Writes `time` in the form of the last of `rows` whose form can hold it, with a cell for each of the time's columns.
/// Empty if none can.
std::vector<std::string> write_like(double time, const tables::Column& times, std::span<const std::int64_t> rows);

}  // namespace lamina::series
