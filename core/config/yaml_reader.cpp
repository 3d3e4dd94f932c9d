#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <limits>
#include <map>
#include <optional>
#include <sstream>
#include <unordered_map>
#include <utility>

#include "base/files.h"
#include "config/yaml.h"

namespace lamina {
namespace {

constexpr std::size_t max_bytes = 16 << 20;
constexpr std::size_t max_depth = 64;
constexpr std::size_t max_values = 500'000;
/// A long text counts as several values, so that aliases of it cannot fill the memory either.
constexpr std::size_t bytes_per_value = 128;

template <class Number> std::optional<Number> whole_text_as(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// Types an unquoted scalar as YAML 1.2 does, so `1e-3` is a number and `no` is text.
Value plain_scalar(const std::string& text) {
  if (text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "false" || text == "False" || text == "FALSE") return false;
  if (text == ".nan") return std::numeric_limits<double>::quiet_NaN();
  if (text == ".inf") return std::numeric_limits<double>::infinity();
  if (text == "-.inf") return -std::numeric_limits<double>::infinity();
  if (text.find_first_not_of("0123456789+-.eE") != std::string::npos || text.starts_with("+-")) return text;
  const std::string_view digits = std::string_view(text).substr(text.starts_with('+') ? 1 : 0);
  if (const auto integer = whole_text_as<std::int64_t>(digits)) return *integer;
  if (const auto real = whole_text_as<double>(digits)) return *real;
  return text;
}

/// yaml-cpp gives the escapes `\N` and `\_` as one byte each, where UTF-8 has two.
std::string with_whole_characters(const std::string& text) {
  std::string whole;
  int continuations = 0;
  for (const unsigned char byte : text) {
    if (continuations == 0 && (byte == 0x85 || byte == 0xA0)) whole += '\xC2';
    continuations = std::max(0, (byte >= 0xC0 ? std::countl_one(byte) : continuations) - 1);
    whole += static_cast<char>(byte);
  }
  return whole;
}

/// Builds the Value from the parser's events, since yaml-cpp's own tree hides duplicate keys and knows no merges.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string source, bool has_lines) : source_(std::move(source)), has_lines_(has_lines) {}

  Location place(const YAML::Mark& mark) const {
    return has_lines_ ? Location{source_, mark.line + 1, mark.column + 1} : Location{source_};
  }

  Value take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (++documents_ > 1) throw InputError(place(mark), "Text goes on here after the end of the YAML document.");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // An empty value is reported where the next token stands, which may be many lines on.
    const bool follows_key = !open_.empty() && open_.back().key;
    add_scalar({}, follows_key ? open_.back().key->location : place(mark), anchor, 1);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const bool is_text = tag == "!" || tag == "tag:yaml.org,2002:str";
    if (!is_text) refuse_tag(mark, tag);
    if (expects_key()) open_.back().key_merges = !is_text && text == "<<";
    Value value = is_text ? with_whole_characters(text) : expects_key() ? text : plain_scalar(text);
    add_scalar(std::move(value), place(mark), anchor, 1 + text.size() / bytes_per_value);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw InputError(place(mark), "This alias stands inside the value that it names.");
    count(found->second.size, place(mark));
    check_depth(found->second.depth, place(mark));
    add(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, tag, anchor, false);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, tag, anchor, true);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Node {
    Value value;
    std::size_t size = 1;
    std::size_t depth = 0;
  };

  struct Container {
    bool is_map = false;
    YAML::anchor_t anchor = YAML::NullAnchor;
    Location location;
    std::size_t size = 1;
    std::size_t depth = 1;
    std::vector<Value> items = {};
    std::vector<Value::Entry> entries = {};
    std::unordered_map<std::string, int> key_lines = {};
    std::optional<Value> key = {};
    /// The key is `<<`, without quotes.
    bool key_merges = false;
    std::vector<Value> merged = {};
  };

  bool expects_key() const { return !open_.empty() && open_.back().is_map && !open_.back().key; }

  void refuse_tag(const YAML::Mark& mark, const std::string& tag) const {
    if (tag != "?" && !tag.empty())
      throw InputError(place(mark), fmt::format("The YAML tag '{}' is not supported.", tag));
  }

  void count(std::size_t values, const Location& where) {
    values_ += values;
    if (values_ <= max_values) return;
    throw InputError(where, fmt::format("The YAML holds more than {} values, with its aliases expanded.", max_values));
  }

  void check_depth(std::size_t further, const Location& where) const {
    if (open_.size() + further <= max_depth) return;
    throw InputError(where, fmt::format("The YAML nests deeper than {} levels.", max_depth));
  }

  void add_scalar(Value value, const Location& where, YAML::anchor_t anchor, std::size_t size) {
    count(size, where);
    value.location = where;
    add({std::move(value), size}, anchor);
  }

  void open(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor, bool is_map) {
    refuse_tag(mark, tag);
    count(1, place(mark));
    check_depth(1, place(mark));
    open_.push_back({is_map, anchor, place(mark)});
  }

  void close() {
    Container done = std::move(open_.back());
    open_.pop_back();
    // A map's own keys win over merged ones, and an earlier merge over a later.
    for (const Value& source : done.merged) {
      if (!source.is_map()) throw InputError(source.location, "'<<' takes a map, or a list of maps.");
      for (const Value::Entry& entry : source.entries()) {
        if (done.key_lines.emplace(entry.key, 0).second) done.entries.push_back(entry);
      }
    }
    Value value = done.is_map ? Value::map(std::move(done.entries)) : Value::list(std::move(done.items));
    value.location = done.location;
    add({std::move(value), done.size, done.depth}, done.anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      if (node.depth > 0) count(node.size, node.value.location);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      root_ = std::move(node.value);
      return;
    }
    Container& parent = open_.back();
    parent.size += node.size;
    parent.depth = std::max(parent.depth, node.depth + 1);
    if (!parent.is_map) {
      parent.items.push_back(std::move(node.value));
    } else if (parent.key) {
      add_entry(parent, std::move(node.value));
    } else {
      add_key(parent, std::move(node.value));
    }
  }

  static void add_key(Container& map, Value key) {
    if (!key.is_text())
      throw InputError(key.location, fmt::format("A key must be a name, but this is {}.", key.describe()));
    const auto [first, is_new] = map.key_lines.emplace(key.text(), key.location.line);
    if (!is_new) {
      const std::string earlier = first->second > 0 ? fmt::format(" It is also on line {}.", first->second) : "";
      throw InputError(key.location, fmt::format("Duplicate key '{}'.{}", key.text(), earlier));
    }
    map.key = std::move(key);
  }

  static void add_entry(Container& map, Value value) {
    const Value key = std::exchange(map.key, std::nullopt).value_or(Value());
    if (std::exchange(map.key_merges, false)) {
      map.merged = value.is_list() ? value.items() : std::vector{value};
    } else {
      map.entries.push_back({key.text(), std::move(value), key.location});
    }
  }

  std::string source_;
  bool has_lines_;
  int documents_ = 0;
  std::size_t values_ = 0;
  std::vector<Container> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  Value root_;
};

/// The usual cause of the parser's complaint.
std::string syntax_hint(const std::string& text, const std::string& complaint) {
  if (text.find("\n\t") != std::string::npos) return " Indent with spaces, not tabs.";
  if (complaint == YAML::ErrorMsg::END_OF_MAP_FLOW || complaint == YAML::ErrorMsg::END_OF_SEQ_FLOW) {
    return " A bracket before this place is not closed, or a comma is missing.";
  }
  const bool is_of_blocks = complaint == YAML::ErrorMsg::MAP_VALUE || complaint == YAML::ErrorMsg::END_OF_MAP ||
                            complaint == YAML::ErrorMsg::END_OF_SEQ;
  return is_of_blocks ? " Indent the keys of one section alike, and put text with a colon in quotes." : "";
}

/// Text that is pasted from a page or a chat brings these along, and the parser would complain of another place.
void refuse_pasted_marks(const std::string& text, const std::string& source) {
  constexpr std::string_view no_break_space = "\u00A0";
  std::istringstream lines(text);
  int number = 0, brackets = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.starts_with("```")) {
      throw InputError({source, number}, "This line is a Markdown fence, which is not YAML. Remove both fences.");
    }
    char quote = 0, before = 0;
    for (std::size_t i = 0; i < line.size(); ++i) {
      const char letter = line[i];
      const bool starts_word = before == 0 || before == ':' || before == '-' ||
                               (brackets > 0 && (before == ',' || before == '[' || before == '{'));
      if (quote != 0) {
        quote = letter == quote ? '\0' : quote;
      } else if (letter == '#' && (i == 0 || line[i - 1] == ' ')) {
        break;
      } else if (starts_word && line.compare(i, no_break_space.size(), no_break_space) == 0) {
        throw InputError({source, number, static_cast<int>(i) + 1},
                         "This is a no-break space (U+00A0), which YAML does not take for a space. Replace each with a "
                         "plain one.");
      } else if (starts_word && (letter == '"' || letter == '\'')) {
        quote = letter;
      } else if (letter == '[' || letter == '{') {
        brackets += starts_word ? 1 : 0;
      } else if ((letter == ']' || letter == '}') && brackets > 0) {
        --brackets;
      }
      if (letter != ' ') before = letter;
    }
  }
}

Value parse(std::string text, const std::string& source, bool has_lines) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  if (has_lines) refuse_pasted_marks(text, source);
  std::istringstream stream(text);
  TreeBuilder builder(source, has_lines);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) continue;
  } catch (const YAML::Exception& error) {
    throw InputError(builder.place(error.mark),
                     fmt::format("This is not valid YAML: {}.{}", error.msg, syntax_hint(text, error.msg)));
  }
  Value root = builder.take_root();
  if (root.location.file.empty()) root.location.file = source;
  return root;
}

}  // namespace

Value load_yaml(const std::filesystem::path& file) {
  std::error_code unknown;
  const std::uintmax_t size = std::filesystem::file_size(file, unknown);
  if (!unknown && size > max_bytes) {
    throw InputError({file.string()},
                     fmt::format("The file is larger than the {} MiB that a config may be.", max_bytes >> 20));
  }
  return parse(read_file(file), file.string(), true);
}

Value parse_yaml(const std::string& text, const std::string& source) { return parse(text, source, false); }

}  // namespace lamina
