#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/value.h"

namespace lamina {

/// Rows of cells, the first of them the heading.
using TextTable = std::vector<std::vector<std::string>>;

/// Pads the columns to one width. Those that hold only numbers stand to the right.
std::string table_text(const TextTable& rows);

/// Whether every cell of the column, below the heading, is a number or empty.
bool is_numeric_column(const TextTable& rows, std::size_t column);

/// "1,797".
std::string count_text(std::int64_t count);
/// "1 row", "1,797 rows".
std::string counted_text(std::int64_t count, const char* noun);
/// About four significant digits: "0.9778", "52,310". Null gives "-".
std::string number_text(const Value& number);
/// With the decimals that give `largest` four significant digits, for a column of numbers that are to be compared.
std::string aligned_text(double number, double largest);
/// "1.5 MiB".
std::string bytes_text(std::int64_t bytes);
/// "0.41 s", "3 min 20 s".
std::string seconds_text(double seconds);

/// With every `from` in it turned into `to`.
std::string replaced(std::string text, std::string_view from, std::string_view to);

/// ", on 4 ranks", or nothing for one.
std::string ranks_text(int ranks);

/// With each control character but the line feed spelt out, as in \x1b, so that a user's text cannot steer a terminal.
std::string escape_controls(std::string_view text);

}  // namespace lamina
