#pragma once

#include <optional>
#include <string>
#include <vector>

#include "table/csv/layout.h"

namespace lamina::tables {

/// Where the parts of a table lie among its first records. Those before them are titles.
struct HeaderPlace {
  std::optional<std::size_t> header;
  /// The first record of data. What lies between the header and this is a row of units, unless `has_levels`.
  std::size_t body = 0;
  /// The header is as pandas writes names of several levels: a row for each, and then one that names the index.
  bool has_levels = false;
  /// False if the index has no name, so that the header lacks that last row.
  bool names_index = true;
};

HeaderPlace find_header(const std::vector<Record>& records, const ReadOptions& options);

/// The names of a header that `has_levels`. They are those of the first level, unless it takes all to tell them apart.
std::vector<std::string> names_from_levels(const std::vector<Record>& records, const HeaderPlace& place);

/// Three or more whole numbers in equal steps upwards, as years or wavelengths are when they name the columns.
bool rises_evenly(const Record& record);

}  // namespace lamina::tables
