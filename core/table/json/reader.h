#pragma once

#include <string>
#include <string_view>

#include "table/reader.h"

namespace lamina::tables {

bool looks_like_json(std::string_view text);

/// An object for each row, either one to a line or all in one list. The keys name the columns, in the order in which
/// they first appear, and those of a nested object are joined to its own with a dot.
Table read_json(const std::string& file, std::string_view text, const ReadOptions& options);

}  // namespace lamina::tables
