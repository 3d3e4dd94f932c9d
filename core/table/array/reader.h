#pragma once

// The arrays of .npy and IDX files.

#include <type_traits>

#include "table/file_bytes.h"
#include "table/reader.h"

namespace lamina::tables {

struct ArrayLayout {
  /// As NumPy names it, without the byte order: "f4".
  std::string type;
  /// The bytes in one element.
  int size = 0;
  /// Whether a float could not hold every value of the type.
  bool needs_double = false;
  /// Its byte order is not this machine's.
  bool is_swapped = false;
  /// It is in Fortran order, in which a row is not one run of bytes.
  bool is_by_columns = false;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t data_offset = 0;

  std::int64_t offset_of(std::int64_t row) const { return data_offset + row * columns * size; }

  /// Whether its bytes are those of floats, doubles or 8-bit values as they stand.
  template <class T> bool is_stored_as() const {
    if (!std::is_floating_point_v<T>) return type == "u1";
    return !is_swapped && size == sizeof(T) && type.front() == 'f';
  }
};

ArrayLayout native_layout(bool doubles, std::int64_t rows, std::int64_t columns, std::int64_t data_offset);

/// Nothing for a file of another format.
std::optional<ArrayLayout> find_array(const FileBytes& file, const ReadOptions& options);

void decode_cells(const ArrayLayout& layout, const char* bytes, std::span<float> cells);
void decode_cells(const ArrayLayout& layout, const char* bytes, std::span<double> cells);

/// `find_array` must have found one in the file.
std::unique_ptr<TableReader> open_array(FileBytes file, const ReadOptions& options);

}  // namespace lamina::tables
