#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lamina::tables {

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Without the spaces, no-break spaces, line ends and NULs at either end.
std::string_view trim(std::string_view text);

/// The first line of `text`, with its line end: \n, \r\n or \r.
std::string_view first_line(std::string_view text);

/// Trimmed, and in one letter case and width, for comparing words.
std::string fold_case(std::string_view text);

/// Also takes `_` for a space, so that `Sale price` is `sale_price`.
std::string fold_name(std::string_view name);

/// With plain spaces for no-break ones.
std::string plain_spaces(std::string_view text);

/// Whether `text` is `lower`, an ASCII word, in any letter case.
bool equals_lower(std::string_view text, std::string_view lower);
bool equals_any_lower(std::string_view text, std::initializer_list<std::string_view> lower);

bool is_utf8(std::string_view text);

/// A cell as UTF-8 with its accents composed and its line ends as \n. What is not UTF-8 is taken for Windows-1252.
std::string clean_text(std::string_view cell);

/// A whole file as UTF-8. `encoding` is a name that iconv knows.
std::vector<std::uint8_t> convert_to_utf8(std::string_view bytes, const std::string& encoding, const std::string& file);

[[noreturn]] void refuse_invalid_line(const Location& line, const std::string& encoding);

/// A user's text for a terminal: cut short, and with no control character.
std::string printable(std::string_view text, std::size_t longest = 60);
std::string in_quotes(std::string_view text);

/// "'a', 'b' and 3 more".
std::string some_of(std::span<const std::string> words, std::size_t most);

/// "row" for a count of 1, and otherwise "rows".
std::string noun_for(std::int64_t count, std::string_view noun);

/// "1 row", "2 rows".
std::string counted(std::int64_t count, std::string_view noun);

}  // namespace lamina::tables
