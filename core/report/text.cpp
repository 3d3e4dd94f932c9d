#include "report/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "table/text.h"

namespace lamina {
namespace {

/// In characters, taking the text for UTF-8.
std::size_t width_of(const std::string& text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

bool is_numeric_column(const TextTable& rows, std::size_t column) {
  return column > 0 && std::all_of(rows.begin() + 1, rows.end(), [&](const auto& row) {
           return column >= row.size() || row[column].find_first_not_of("0123456789.,e+-%") == std::string::npos;
         });
}

std::string table_text(const TextTable& rows) {
  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; column < rows.front().size(); ++column) {
    const auto cell = [&](std::size_t row) {
      return column < rows[row].size() ? escape_controls(rows[row][column]) : "";
    };
    std::size_t width = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) width = std::max(width, width_of(cell(row)));
    const bool to_the_right = is_numeric_column(rows, column);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const std::string padding(width - width_of(cell(row)), ' ');
      lines[row] += (to_the_right ? padding + cell(row) : cell(row) + padding) + "  ";
    }
  }
  std::string text;
  for (const std::string& line : lines) text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  return text;
}

std::string count_text(std::int64_t count) {
  std::string text = std::to_string(count);
  for (auto place = std::ssize(text) - 3; place > (count < 0 ? 1 : 0); place -= 3) text.insert(place, ",");
  return text;
}

std::string counted_text(std::int64_t count, const char* noun) {
  return count_text(count) + " " + tables::noun_for(count, noun);
}

std::string number_text(const Value& number) {
  if (!number.is_number()) return "-";
  const double size = std::abs(number.number());
  if (size >= 999.95 && size < 1e12) return count_text(std::llround(number.number()));
  return fmt::format("{:#.4g}", number.number());
}

std::string aligned_text(double number, double largest) {
  const double decimals = largest > 0 ? 3 - std::floor(std::log10(largest)) : 3;
  if (decimals > 9 || decimals < -9) return number_text(number);
  return decimals <= 0 ? count_text(std::llround(number)) : fmt::format("{:.{}f}", number, static_cast<int>(decimals));
}

std::string bytes_text(std::int64_t bytes) {
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, units[unit]);
}

std::string seconds_text(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (whole >= 3600) return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
  if (whole >= 60) return fmt::format("{} min {} s", whole / 60, whole % 60);
  if (seconds < 0.0995) return fmt::format("{:.0f} ms", seconds * 1000);
  return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 0);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

std::string escape_controls(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    // The controls from U+0080 to U+009F take two bytes in UTF-8.
    const bool is_wide = text[i] == '\xC2' && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80;
    const auto letter = static_cast<unsigned char>(text[is_wide ? ++i : i]);
    if (is_wide || (letter < ' ' && letter != '\n') || letter == 0x7F) {
      result += fmt::format("\\x{:02x}", letter);
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string ranks_text(int ranks) { return ranks > 1 ? fmt::format(", on {} ranks", ranks) : ""; }

}  // namespace lamina
