#pragma once

#include <cstdint>

namespace lamina::tables {

inline constexpr std::int64_t max_columns = 200'000;
inline constexpr std::int64_t max_rows = 2'000'000'000;
inline constexpr std::int64_t max_cell_bytes = 1 << 20;
inline constexpr std::int64_t max_classes = 100'000;
inline constexpr std::int64_t max_categories = 1'000'000;
inline constexpr std::int64_t max_sparse_index = 2'000'000;
/// In a workbook, JSON or ARFF, where cells that are left out of the file count too.
inline constexpr std::int64_t max_implied_cells = 500'000'000;
inline constexpr std::int64_t max_nesting = 32;
inline constexpr std::int64_t max_array_header_bytes = 1 << 16;
/// A packed file may inflate to the greater of these: a size, and a multiple of its own.
inline constexpr std::int64_t max_inflated_bytes = 256 << 20;
inline constexpr std::int64_t max_inflation = 200;

}  // namespace lamina::tables
