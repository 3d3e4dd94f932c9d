#include <fmt/core.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <stdexcept>

#include "base/options.h"
#include "config/yaml.h"

namespace lamina {
namespace {

constexpr std::size_t line_width = 120;
constexpr std::size_t indent_width = 2;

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

/// How the first character of `rest` is written inside quotes, and how many bytes of `rest` that covers. A character is
/// escaped if YAML 1.1 forbids it or takes it for a line end.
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

/// The emitter's own quoting changes text: it puts U+FFFD for a non-character, and for a path's bytes that are not
/// UTF-8. So it is given the finished scalar, through the one function that writes a value as it is.
void write_text(YAML::Emitter& out, const std::string& text) { out.WriteIntegralType(text_form(text)); }

std::string real_text(double number) {
  if (std::isnan(number)) return ".nan";
  if (std::isinf(number)) return number > 0 ? ".inf" : "-.inf";
  // YAML 1.1 takes 1e-05 for text, and 1.0e-05 for a number.
  std::string text = fmt::format("{}", number);
  if (text.find('.') == std::string::npos) text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

bool is_container(const Value& value) { return value.is_list() || value.is_map(); }

bool needs_block(const Value& value, std::size_t columns_used) {
  if (value.is_list()) return std::ranges::any_of(value.items(), is_container);
  return value.is_map() && !value.entries().empty() && columns_used + to_yaml_line(value).size() > line_width;
}

void write(YAML::Emitter& out, const Value& value, bool is_block, std::size_t indent) {
  const auto write_child = [&](const Value& child, std::size_t columns_before) {
    write(out, child, is_block && needs_block(child, indent + columns_before), indent + indent_width);
  };
  if (is_container(value)) out << (is_block ? YAML::Block : YAML::Flow);
  if (value.is_list()) {
    out << YAML::BeginSeq;
    for (const Value& item : value.items()) write_child(item, indent_width);
    out << YAML::EndSeq;
  } else if (value.is_map()) {
    out << YAML::BeginMap;
    for (const Value::Entry& entry : value.entries()) {
      // A plain key may have 1,024 characters, and an escape takes four for a byte.
      if (entry.key.size() > 250) out << YAML::LongKey;
      write_text(out, entry.key);
      write_child(entry.value, entry.key.size() + indent_width);
    }
    out << YAML::EndMap;
  } else if (value.is_text()) {
    write_text(out, value.text());
  } else if (value.is_null()) {
    out << YAML::LowerNull << YAML::Null;
  } else {
    out << (value.kind() == Value::Kind::real ? real_text(value.number()) : to_json(value));
  }
}

std::string emit(const Value& value, bool is_block) {
  YAML::Emitter out;
  write(out, value, is_block, 0);
  if (!out.good()) throw std::logic_error("Cannot write YAML: " + out.GetLastError());
  return {out.c_str(), out.size()};
}

}  // namespace

std::string to_yaml(const Value& value) { return emit(value, needs_block(value, line_width)) + "\n"; }

std::string to_yaml_line(const Value& value) { return emit(value, false); }

}  // namespace lamina
