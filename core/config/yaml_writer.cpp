#include <fmt/core.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "base/options.h"
#include "config/yaml.h"

namespace lamina {
namespace {

constexpr std::size_t line_width = 120;
constexpr std::size_t indent_width = 2;

/// Whether every YAML reader takes this, unquoted, for text. The emitter knows only what the syntax forbids.
bool is_plain_text(const std::string& text) {
  static constexpr std::array keywords = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"};
  const auto is_letter = [](unsigned char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; };
  const auto is_safe = [&](unsigned char c) {
    return is_letter(c) || c >= 0x80 || std::string_view("0123456789_-./ ").find(c) != std::string_view::npos;
  };
  return (is_letter(text[0]) || text[0] == '/') && std::ranges::all_of(text, is_safe) &&
         std::ranges::none_of(keywords, [&](const char* word) { return same_name(word, text); });
}

void write_text(YAML::Emitter& out, const std::string& text) {
  // YAML 1.1 forbids the first of these, and takes the others for line ends.
  const bool needs_escapes = std::ranges::any_of(std::array{"\x7f", "\u2028", "\u2029"}, [&](const char* character) {
    return text.find(character) != std::string::npos;
  });
  out.SetOutputCharset(needs_escapes ? YAML::EscapeNonAscii : YAML::EmitNonAscii);
  if (needs_escapes || !is_plain_text(text)) out << YAML::DoubleQuoted;
  out << text;
}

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
