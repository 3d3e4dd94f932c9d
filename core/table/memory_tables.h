#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace lamina::tables {

class TableSource;

/// The tables that a caller holds in memory, by their names.
using MemoryTables = std::map<std::string, std::shared_ptr<const TableSource>>;

/// Wherever a config can name a file, `memory:NAME` names one of the MemoryTables instead.
inline constexpr std::string_view memory_prefix = "memory:";

}  // namespace lamina::tables
