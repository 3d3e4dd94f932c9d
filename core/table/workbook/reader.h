#pragma once

#include "table/reader.h"
#include "table/zip_archive.h"

namespace lamina::tables {

/// The sheet that `file` names as its member, or else the first shown one that has a known name, or any cells. A sheet
/// has titles, totals and notes around its table just as a text file does, so it is written as delimited text and read
/// as that.
Table read_workbook(const FileBytes& file, const ZipArchive& archive, ReadOptions options);

}  // namespace lamina::tables
