#pragma once

// Tables in a caller's memory. Each `name` stands in messages where a file's name would.

#include <memory>
#include <string>
#include <vector>

#include "table/memory/arrow_abi.h"
#include "table/reader.h"

namespace lamina::tables {

/// A matrix that is read where it lies. The caller keeps it alive and unchanged for as long as the source is in use.
struct StridedArray {
  const void* data = nullptr;
  /// It holds doubles, and otherwise floats.
  bool fp64 = false;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  /// In bytes, as NumPy counts them. They may be negative or 0.
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
  /// Without names the array is read as an .npy file is, and with them as a table that has a header.
  std::vector<std::string> names = {};
};

std::shared_ptr<const TableSource> strided_source(std::string name, StridedArray array);

/// A record batch, which is a struct array, or else one array as a table of one column. Both structs are moved from,
/// even if this throws. They are released once the source and every table that borrows from it are gone.
std::shared_ptr<const TableSource> arrow_source(std::string name, ArrowSchema* schema, ArrowArray* array);

/// Takes every batch of the stream at once, without copying their data, since training reads a table more than once.
/// The stream is moved from and released, even if this throws.
std::shared_ptr<const TableSource> arrow_source(std::string name, ArrowArrayStream* stream);

}  // namespace lamina::tables
