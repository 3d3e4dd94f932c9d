#include "table/text.h"

#include <fmt/core.h>
#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <memory>

namespace lamina::tables {
namespace {

constexpr std::string_view no_break_space = "\u00A0";

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char letter) { return letter < 0x80; });
}

char to_lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter; }

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::string compose(std::string_view text, int more_options) {
  utf8proc_uint8_t* mapped = nullptr;
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | more_options);
  const auto length = utf8proc_map(bytes_of(text), std::ssize(text), &mapped, options);
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  return length < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(mapped), length);
}

/// Appends `bytes` to `text` as UTF-8, up to the first that is not valid in `encoding`. Returns those that are left.
template <class Text>
std::string_view decode(std::string_view bytes, const char* encoding, Text& text, const Location& source = {}) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw InputError(source, fmt::format("The encoding {} is unknown. `iconv -l` lists those that data.encoding takes.",
                                         in_quotes(encoding)));
  }
  const std::unique_ptr<void, int (*)(iconv_t)> owner(converter, iconv_close);
  char* in = const_cast<char*>(bytes.data());
  std::size_t unread = bytes.size();
  for (bool is_valid = true; is_valid && unread > 0;) {
    char buffer[1 << 14];
    char* out = buffer;
    std::size_t room = sizeof buffer;
    is_valid = iconv(converter, &in, &unread, &out, &room) != static_cast<std::size_t>(-1) || errno == E2BIG;
    text.insert(text.end(), buffer, out);
  }
  return std::string_view(in, unread);
}

/// iconv stops at the five bytes that this encoding leaves undefined. Release 1.0.0 read them as Latin-1, as Windows
/// and browsers do, so they must still be read.
std::string from_windows_1252(std::string_view bytes) {
  std::string text;
  std::string_view rest = decode(bytes, "CP1252", text);
  while (!rest.empty()) {
    decode(rest.substr(0, 1), "LATIN1", text);
    rest = decode(rest.substr(1), "CP1252", text);
  }
  return text;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks(" \t\r\n\0", 5);
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    text = text.substr(0, text.find_last_not_of(blanks) + 1);
    if (text.starts_with(no_break_space)) text.remove_prefix(no_break_space.size());
    if (text.ends_with(no_break_space)) text.remove_suffix(no_break_space.size());
  }
  return text;
}

std::string_view first_line(std::string_view text) {
  // A window at a time, so that the search for one kind of line end does not run through a file of the other kind.
  constexpr std::size_t window = 1024;
  for (std::size_t from = 0; from < text.size(); from += window) {
    const std::string_view part = text.substr(from, window);
    const std::size_t feed = part.find('\n');
    const std::size_t end = std::min(feed, part.substr(0, feed).find('\r'));
    if (end != std::string_view::npos)
      return text.substr(0, from + end + (text.substr(from + end, 2) == "\r\n" ? 2 : 1));
  }
  return text;
}

std::string fold_case(std::string_view text) {
  std::string result(trim(text));
  if (!is_ascii(result)) return compose(clean_text(result), UTF8PROC_CASEFOLD | UTF8PROC_COMPAT);
  std::ranges::transform(result, result.begin(), to_lower);
  return result;
}

std::string fold_name(std::string_view name) {
  std::string result = fold_case(name);
  std::ranges::replace(result, '_', ' ');
  return result;
}

std::string plain_spaces(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(no_break_space)) != std::string_view::npos;) {
    result.append(text.substr(0, at)) += ' ';
    text.remove_prefix(at + no_break_space.size());
  }
  return result.append(text);
}

bool equals_lower(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, to_lower);
}

bool equals_any_lower(std::string_view text, std::initializer_list<std::string_view> lower) {
  return std::ranges::any_of(lower, [&](std::string_view word) { return equals_lower(text, word); });
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const auto length = utf8proc_iterate(bytes_of(text), std::ssize(text), &code);
    if (length < 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string clean_text(std::string_view cell) {
  std::string text = is_ascii(cell) ? std::string(cell) : is_utf8(cell) ? compose(cell, 0) : from_windows_1252(cell);
  if (text.find('\r') == std::string::npos) return text;
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r' || text[i + 1] != '\n') result += text[i] == '\r' ? '\n' : text[i];
  }
  return result;
}

std::vector<std::uint8_t> convert_to_utf8(std::string_view bytes, const std::string& encoding,
                                          const std::string& file) {
  std::vector<std::uint8_t> text;
  if (decode(bytes, encoding.c_str(), text, {file}).empty()) return text;
  refuse_invalid_line({file, static_cast<int>(std::ranges::count(text, '\n')) + 1}, encoding);
}

void refuse_invalid_line(const Location& line, const std::string& encoding) {
  throw InputError(line, fmt::format("This line is not valid {}. Set data.encoding to the file's encoding.", encoding));
}

std::string printable(std::string_view text, std::size_t longest) {
  std::size_t length = std::min(text.size(), longest);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  std::string result;
  for (const unsigned char letter : clean_text(text.substr(0, length))) {
    result += letter < ' ' || letter == 0x7F ? fmt::format("\\x{:02x}", letter) : std::string(1, letter);
  }
  return result + (length < text.size() ? "..." : "");
}

std::string in_quotes(std::string_view text) { return "'" + printable(text) + "'"; }

std::string some_of(std::span<const std::string> words, std::size_t most) {
  std::string result;
  for (std::size_t i = 0; i < std::min(most, words.size()); ++i) result += (i > 0 ? ", " : "") + in_quotes(words[i]);
  return words.size() > most ? fmt::format("{} and {} more", result, words.size() - most) : result;
}

std::string noun_for(std::int64_t count, std::string_view noun) { return std::string(noun) + (count == 1 ? "" : "s"); }

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}", count, noun_for(count, noun));
}

}  // namespace lamina::tables
