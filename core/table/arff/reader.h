#pragma once

#include <string>
#include <string_view>

#include "table/table.h"

namespace lamina::tables {

/// Whether its first line, after any comments, declares a relation.
bool looks_like_arff(std::string_view text);

/// Weka's attribute-relation format, with dense or sparse rows. A nominal attribute is a column of categories.
Table read_arff(const std::string& file, std::string_view text);

}  // namespace lamina::tables
