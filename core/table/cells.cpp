#include "table/cells.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <initializer_list>

#include "table/text.h"

namespace lamina::tables {
namespace {

using Spellings = std::initializer_list<std::string_view>;

bool strip_prefix(std::string_view& text, Spellings prefixes) {
  const auto* found = std::ranges::find_if(prefixes, [&](std::string_view word) { return text.starts_with(word); });
  if (found != prefixes.end()) text.remove_prefix(found->size());
  return found != prefixes.end();
}

bool strip_suffix(std::string_view& text, Spellings suffixes) {
  const auto* found = std::ranges::find_if(suffixes, [&](std::string_view word) { return text.ends_with(word); });
  if (found != suffixes.end()) text = trim(text.substr(0, text.size() - found->size()));
  return found != suffixes.end();
}

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  // from_chars does not say whether a number is too large or too small.
  return status == std::errc() ? value : std::strtod(std::string(text).c_str(), nullptr);
}

/// Digits in groups of three, or of two before the last as in India, then a fraction and an exponent.
std::optional<double> parse_grouped(std::string_view text, char decimal) {
  std::string plain;
  const auto take_digits = [&] {
    const auto count = std::ranges::find_if_not(text, is_digit) - text.begin();
    plain += text.substr(0, count);
    text.remove_prefix(count);
    return count;
  };
  const std::string_view other_mark = decimal == '.' ? "," : ".";
  auto digits = take_digits();
  if (digits >= 1 && digits <= 3 && plain[0] != '0') {
    bool grouped = false;
    while (strip_prefix(text, {other_mark, " ", "'", "\u2019", "\u00A0", "\u202F", "\u2009"})) {
      grouped = true;
      digits = take_digits();
      if (digits != 3 && (digits != 2 || !text.starts_with(','))) return std::nullopt;
    }
    if (grouped && digits != 3) return std::nullopt;
  }
  if (text.starts_with(decimal)) {
    plain += '.';
    text.remove_prefix(1);
    take_digits();
  }
  if (!text.empty() && (plain.empty() || (text[0] != 'e' && text[0] != 'E'))) return std::nullopt;
  return parse_plain(plain.append(text));
}

std::optional<double> parse_decorated(std::string_view text, char decimal) {
  const Spellings minus = {"-", "\u2212", "\u2013"};
  const Spellings currencies = {"$", "€", "£", "¥", "₹"};
  int signs = 0;
  if (text.starts_with('(') && text.ends_with(')')) {
    text = text.substr(1, text.size() - 2);
    ++signs;
  }
  if (!strip_prefix(text, {"+"})) signs += strip_prefix(text, minus);
  if (strip_prefix(text, currencies)) {
    text = trim(text);
    signs += strip_prefix(text, minus);
  }
  const bool percent = strip_suffix(text, {"%"});
  strip_suffix(text, currencies);
  signs += strip_suffix(text, {"-"});
  const auto value = signs > 1 ? std::nullopt : parse_grouped(text, decimal);
  if (!value) return std::nullopt;
  return (signs == 1 ? -*value : *value) / (percent ? 100 : 1);
}

}  // namespace

bool is_missing(std::string_view cell) {
  cell = trim(cell);
  return cell.empty() || cell == "NA" || equals_any_lower(cell, {"?", "n/a", "#n/a", "nan", "null", "<na>", "\\n"});
}

bool is_placeholder(std::string_view cell) {
  return equals_any_lower(trim(cell), {"-", "--", ".", "na", "n.a.", "none", "nat", "\u2013", "\u2014"});
}

std::optional<double> parse_number(std::string_view cell, char decimal) {
  if (decimal == '.' || cell.find('.') == std::string_view::npos) {
    if (const auto value = parse_plain(cell)) return value;
  }
  if (std::ranges::none_of(cell, is_digit)) return std::nullopt;
  return parse_decorated(trim(cell), decimal);
}

bool is_zero_padded(std::string_view cell) {
  return cell.size() > 1 && cell[0] == '0' && std::ranges::all_of(cell, is_digit);
}

bool is_long_integer(std::string_view cell) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  return cell.size() > 15 && std::ranges::all_of(cell, is_digit);
}

std::string number_text(double number) { return fmt::format("{}", number == 0 ? 0.0 : number); }

std::optional<bool> parse_boolean(std::string_view cell) {
  if (equals_any_lower(cell, {"true", "yes"})) return true;
  if (equals_any_lower(cell, {"false", "no"})) return false;
  return std::nullopt;
}

bool is_typed(std::string_view cell) {
  return parse_number(cell, '.') || parse_number(cell, ',') || parse_boolean(cell) || parse_date(cell, true) ||
         parse_date(cell, false);
}

}  // namespace lamina::tables
