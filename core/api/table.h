#pragma once

#include <memory>
#include <string>

#include "table/memory_tables.h"

/// A file, or else a source in memory.
struct LaminaTable {
  std::string path;
  std::shared_ptr<const lamina::tables::TableSource> source;

  /// What a config or a request calls this table. One in memory is added to `memory` under `key`.
  std::string enter(const std::string& key, lamina::tables::MemoryTables& memory) const;
};
