#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "base/options.h"
#include "config/yaml.h"

namespace lamina {
namespace {

constexpr std::size_t line_width = 120;

/// Whether every YAML reader takes this, unquoted, for text.
bool is_plain_word(const std::string& text) {
  static constexpr std::array keywords = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"};
  const auto is_safe = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.' || c == '/';
  };
  if (text.empty() || (std::isalpha(static_cast<unsigned char>(text[0])) == 0 && text[0] != '/')) return false;
  return std::ranges::all_of(text, is_safe) &&
         std::ranges::none_of(keywords, [&](const char* word) { return same_name(word, text); });
}

/// The escape for the character that `rest` starts with, where YAML 1.1 forbids it or takes it for a line end, and the
/// bytes that it stands for. Otherwise the first byte.
std::pair<std::string, std::size_t> quoted_form(std::string_view rest) {
  const auto byte = [&](std::size_t i) { return i < rest.size() ? static_cast<unsigned char>(rest[i]) : 0; };
  if (rest[0] == '"' || rest[0] == '\\') return {{'\\', rest[0]}, 1};
  if (std::iscntrl(byte(0)) != 0) return {fmt::format("\\x{:02x}", byte(0)), 1};
  if (byte(0) == 0xC2 && byte(1) >= 0x80 && byte(1) < 0xA0) return {fmt::format("\\x{:02x}", byte(1)), 2};
  constexpr std::pair<std::string_view, const char*> others[] = {
      {"\u2028", "\\u2028"}, {"\u2029", "\\u2029"}, {"\ufffe", "\\ufffe"}, {"\uffff", "\\uffff"}};
  for (const auto& [character, escape] : others) {
    if (rest.starts_with(character)) return {escape, character.size()};
  }
  return {{rest[0]}, 1};
}

std::string text_form(const std::string& text) {
  if (is_plain_word(text)) return text;
  std::string quoted = "\"";
  for (std::string_view rest = text; !rest.empty();) {
    const auto [form, bytes] = quoted_form(rest);
    quoted += form;
    rest.remove_prefix(bytes);
  }
  return quoted + '"';
}

std::string real_form(double number) {
  if (std::isnan(number)) return ".nan";
  if (std::isinf(number)) return number > 0 ? ".inf" : "-.inf";
  // YAML 1.1 takes 1e-05 for text, and 1.0e-05 for a number.
  std::string text = fmt::format("{}", number);
  if (text.find('.') == std::string::npos) text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

std::string flow_form(const Value& value) {
  std::vector<std::string> parts;
  switch (value.kind()) {
    case Value::Kind::text:
      return text_form(value.text());
    case Value::Kind::real:
      return real_form(value.number());
    case Value::Kind::list:
      for (const Value& item : value.items()) parts.push_back(flow_form(item));
      return "[" + join(parts) + "]";
    case Value::Kind::map:
      for (const Value::Entry& entry : value.entries())
        parts.push_back(text_form(entry.key) + ": " + flow_form(entry.value));
      return "{" + join(parts) + "}";
    default:
      return to_json(value);
  }
}

bool is_container(const Value& value) { return value.is_list() || value.is_map(); }

bool needs_block(const Value& value, std::size_t columns_used) {
  if (value.is_list()) return std::ranges::any_of(value.items(), is_container);
  return value.is_map() && !value.entries().empty() && columns_used + flow_form(value).size() > line_width;
}

std::string block_form(const Value& value, std::size_t indent) {
  const std::string margin(indent, ' ');
  std::string text;
  if (value.is_list()) {
    for (const Value& item : value.items()) {
      const bool is_block = needs_block(item, indent + 2);
      text += margin + "- " + (is_block ? block_form(item, indent + 2).substr(indent + 2) : flow_form(item) + "\n");
    }
    return text;
  }
  for (const Value::Entry& entry : value.entries()) {
    const std::string head = margin + text_form(entry.key) + ":";
    const bool is_block = needs_block(entry.value, head.size() + 1);
    text += head + (is_block ? "\n" + block_form(entry.value, indent + 2) : " " + flow_form(entry.value) + "\n");
  }
  return text;
}

}  // namespace

std::string to_yaml(const Value& value) {
  return needs_block(value, line_width) ? block_form(value, 0) : flow_form(value) + "\n";
}

std::string to_yaml_line(const Value& value) { return flow_form(value); }

}  // namespace lamina
