#pragma once

#include <string>
#include <string_view>

#include "table/reader.h"

namespace lamina::tables {

bool looks_like_libsvm(std::string_view text);
Table read_libsvm(const std::string& file, std::string_view text);

}  // namespace lamina::tables
