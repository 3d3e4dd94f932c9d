#pragma once

#include <cstdint>

namespace lamina::tables {

inline constexpr std::int64_t max_columns = 200'000;
inline constexpr std::int64_t max_rows = 2'000'000'000;
inline constexpr std::int64_t max_cell_bytes = 1 << 20;
inline constexpr std::int64_t max_classes = 100'000;
inline constexpr std::int64_t max_categories = 1'000'000;
inline constexpr std::int64_t max_array_header_bytes = 1 << 16;
inline constexpr std::int64_t max_inflated_bytes = std::int64_t{16} << 30;

}  // namespace lamina::tables
