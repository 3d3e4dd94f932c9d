#pragma once

#include <string>
#include <string_view>

#include "table/reader.h"

namespace lamina::tables {

/// The `obstacle` of a LIBSVM file's reader.
inline constexpr const char* libsvm_obstacle =
    "is LIBSVM, whose width is known only at its end. Save it as .npy or CSV";

bool looks_like_libsvm(std::string_view text);

/// The columns are `label` and the indices. Where a row has several labels, each label is a column `label_N` of 0 or 1.
Table read_libsvm(const std::string& file, std::string_view text, const ReadOptions& options);

}  // namespace lamina::tables
