#include "table/workbook/workbook.h"

#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>
#include <map>
#include <utility>

#include "table/text.h"
#include "table/workbook/xml.h"

namespace lamina::tables {
namespace {

namespace fs = std::filesystem;

struct Relationship {
  std::string id;
  /// The last word of its type, such as "worksheet".
  std::string kind;
  std::string part;
};

/// The parts that `part` refers to. An empty one stands for the package.
std::vector<Relationship> relationships_of(const ZipArchive& archive, const fs::path& part) {
  std::vector<Relationship> found;
  const fs::path folder = part.parent_path();
  parse_xml(archive.extract(folder / "_rels" / (part.filename().string() + ".rels")), [&](const XmlElement& element) {
    if (element.name != "Relationship") return;
    const std::string_view type = element["Type"];
    found.push_back({std::string(element["Id"]), std::string(type.substr(type.rfind('/') + 1)),
                     (folder / element["Target"]).lexically_normal().relative_path()});
  });
  return found;
}

std::string part_of_kind(const std::vector<Relationship>& relationships, std::string_view kind) {
  const auto found = std::ranges::find(relationships, kind, &Relationship::kind);
  return found == relationships.end() ? "" : found->part;
}

/// The formats whose ids the standard defines. Those from 27 to 36 and from 50 to 58 are East Asian, and those from
/// 71 on are Thai. 46 and 79 are lengths of time.
Shown built_in_format(std::int64_t id) {
  const auto is_in = [id](int first, int last) { return id >= first && id <= last; };
  if (is_in(18, 21) || is_in(32, 33) || id == 45 || id == 47 || is_in(75, 76) || id == 78 || id == 80)
    return Shown::time;
  return is_in(14, 22) || is_in(27, 36) || is_in(50, 58) || is_in(71, 77) || id == 81 ? Shown::date : Shown::number;
}

Shown custom_format(std::string_view code) {
  std::string letters;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (code[i] == '"' || code[i] == '[') {
      const std::size_t end = std::min(code.find(code[i] == '"' ? '"' : ']', i + 1), code.size());
      // A length of time, such as [h]:mm, is a quantity. Other brackets hold a colour, a condition or a locale.
      if (code[i] == '[' && end > i + 1 && code.find_first_not_of("hHmMsS", i + 1) == end) return Shown::number;
      i = end;
    } else if (code[i] == '\\' || code[i] == '_' || code[i] == '*') {
      ++i;
    } else {
      letters += code[i];
    }
  }
  const auto has = [&](const char* any) { return letters.find_first_of(any) != std::string::npos; };
  // The only digits in a time are the parts of its second.
  const std::size_t digit = letters.find_first_of("0#?");
  if (digit != std::string::npos && (digit < 2 || std::tolower(static_cast<unsigned char>(letters[digit - 2])) != 's'))
    return Shown::number;
  return has("yYdD") ? Shown::date : has("hHsS") ? Shown::time : has("mM") ? Shown::date : Shown::number;
}

Style custom_style(std::string_view code) {
  // Excel's own limit on a format's length.
  const bool is_padded = code.size() < 255 && code.find_first_not_of('0') == std::string_view::npos;
  return {custom_format(code), is_padded ? code.size() : 0};
}

std::vector<Style> read_styles(const FileBytes& part) {
  std::map<std::int64_t, Style> custom;
  std::vector<Style> styles;
  std::string list;
  parse_xml(
      part,
      [&](const XmlElement& element) {
        const std::int64_t id = parse_count(element["numFmtId"]).value_or(0);
        if (element.name == "numFmts" || element.name == "cellXfs") list = element.name;
        if (element.name == "numFmt" && list == "numFmts") custom[id] = custom_style(element["formatCode"]);
        if (element.name == "xf" && list == "cellXfs")
          styles.push_back(custom.contains(id) ? custom[id] : Style{built_in_format(id)});
      },
      [&](std::string_view name, std::string_view /*text*/) {
        if (name == list) list.clear();
      });
  return styles;
}

std::vector<std::string> read_shared_strings(const FileBytes& part) {
  std::vector<std::string> strings;
  RichText item;
  parse_xml(
      part, [&](const XmlElement& element) { item.start(element.name); },
      [&](std::string_view name, std::string_view text) {
        name == "si" ? strings.push_back(item.take()) : item.end(name, text);
      });
  return strings;
}

}  // namespace

Workbook::Workbook(const ZipArchive& archive) {
  const std::string main_part = part_of_kind(relationships_of(archive, ""), "officeDocument");
  if (main_part.empty()) return;
  const std::vector<Relationship> parts = relationships_of(archive, main_part);
  std::map<std::string_view, std::string_view> worksheets;
  for (const Relationship& part : parts) {
    if (part.kind == "worksheet") worksheets[part.id] = part.part;
  }
  parse_xml(archive.extract(main_part), [&](const XmlElement& element) {
    if (element.name == "workbookPr") counts_from_1904 |= element["date1904"] == "1" || element["date1904"] == "true";
    if (element.name != "sheet" || !worksheets.contains(element["id"])) return;
    sheets.push_back({clean_text(unescaped(element["name"])), std::string(worksheets[element["id"]]),
                      element["state"] == "hidden" || element["state"] == "veryHidden"});
  });
  if (const std::string part = part_of_kind(parts, "styles"); !part.empty())
    styles = read_styles(archive.extract(part));
  if (const std::string part = part_of_kind(parts, "sharedStrings"); !part.empty())
    shared_strings = read_shared_strings(archive.extract(part));
}

void RichText::end(std::string_view element, std::string_view text) {
  if (element == "rPh") is_phonetic_ = false;
  if (element == "t" && !is_phonetic_) text_ += unescaped(text);
}

std::string RichText::take() { return std::exchange(text_, {}); }

std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; (at = text.find("_x")) != std::string_view::npos && text.size() - at >= 7;) {
    std::uint16_t code = 0;
    const char* end = &text[at + 6];
    const bool is_escape = *end == '_' && std::from_chars(&text[at + 2], end, code, 16).ptr == end;
    plain += text.substr(0, is_escape ? at : at + 2);
    text.remove_prefix(at + (is_escape ? 7 : 2));
    utf8proc_uint8_t bytes[4];
    if (is_escape) plain.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(code, bytes));
  }
  return plain.append(text);
}

std::optional<std::int64_t> parse_count(std::string_view text) {
  std::uint32_t count = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), count);
  return status == std::errc() && end == text.data() + text.size() ? std::optional<std::int64_t>(count) : std::nullopt;
}

}  // namespace lamina::tables
