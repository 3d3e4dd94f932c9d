#pragma once

#include <memory>
#include <string>
#include <vector>

#include "table/reader.h"

namespace lamina::tables {

/// The columns of several sources in memory, side by side. Reading it refuses parts of unequal lengths, and a name that
/// two parts share. A column without a name is known by its position in the whole.
std::shared_ptr<const TableSource> joined_source(std::string name,
                                                 std::vector<std::shared_ptr<const TableSource>> parts);

}  // namespace lamina::tables
