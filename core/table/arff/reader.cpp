#include "table/arff/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <ctime>

#include "table/cells.h"
#include "table/column_builder.h"
#include "table/limits.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

struct Word {
  std::string text;
  bool is_quoted = false;
};

/// Cuts one line into words, which may be in either kind of quotes.
class Line {
 public:
  Line(std::string_view text, const std::string& file, int number) : rest_(trim(text)), file_(file), number_(number) {}

  /// A percent sign starts a comment.
  bool is_done() const { return rest_.empty() || rest_[0] == '%'; }
  bool has(char letter) const { return rest_.find(letter) != std::string_view::npos; }

  bool skip(char letter) {
    if (!rest_.starts_with(letter)) return false;
    rest_ = trim(rest_.substr(1));
    return true;
  }

  /// A word without quotes ends at one of `ends`, or at a comment.
  Word take(std::string_view ends) {
    if (rest_.starts_with('\'') || rest_.starts_with('"')) return take_quoted();
    const std::string_view bare = rest_.substr(0, rest_.find_first_of(ends));
    const std::string_view word = bare.substr(0, bare.find(" %"));
    rest_ = trim(rest_.substr(word.size()));
    return {std::string(trim(word))};
  }

  [[noreturn]] void refuse(const std::string& cause) const { throw InputError({file_, number_}, cause); }

 private:
  Word take_quoted() {
    Word word{"", true};
    std::size_t i = 1;
    for (; i < rest_.size() && rest_[i] != rest_[0]; ++i) {
      const bool is_escape = rest_[i] == '\\' && i + 1 < rest_.size();
      const char letter = rest_[is_escape ? ++i : i];
      const std::size_t control = is_escape ? std::string_view("nrt").find(letter) : std::string_view::npos;
      word.text += control == std::string_view::npos ? letter : "\n\r\t"[control];
    }
    if (i == rest_.size()) refuse(fmt::format("The quote that opens {} is not closed.", in_quotes(word.text)));
    rest_ = trim(rest_.substr(i + 1));
    return word;
  }

  std::string_view rest_;
  const std::string& file_;
  int number_;
};

/// A pattern of Java's SimpleDateFormat as one of strptime. Empty where it has a field that strptime lacks.
std::string strptime_format(std::string_view pattern) {
  constexpr std::pair<std::string_view, const char*> fields[] = {
      {"yyy", "%Y"}, {"yy", "%y"}, {"y", "%Y"}, {"MMM", "%b"}, {"M", "%m"}, {"d", "%d"},
      {"E", "%a"},   {"H", "%H"},  {"h", "%I"}, {"m", "%M"},   {"s", "%S"}, {"a", "%p"}};
  std::string format;
  for (bool is_quoted = false; !pattern.empty();) {
    const char letter = pattern.front();
    std::size_t length = 1;
    if (letter == '\'') {
      is_quoted = !is_quoted;
    } else if (is_quoted || std::isalpha(static_cast<unsigned char>(letter)) == 0) {
      format.append(letter == '%' ? 2 : 1, letter);
    } else {
      const auto* field =
          std::ranges::find_if(fields, [&](const auto& each) { return pattern.starts_with(each.first); });
      if (field == std::end(fields)) return "";
      format += field->second;
      length = std::min(pattern.find_first_not_of(letter), pattern.size());
    }
    pattern.remove_prefix(length);
  }
  return format;
}

struct Attribute {
  enum class Type { numeric, nominal, string, date };

  std::string name;
  Type type = Type::numeric;
  /// What a sparse row means by leaving the attribute out: 0, or the first nominal value.
  Word implied = {"0"};
  bool day_first = false;
  ColumnBuilder cells = ColumnBuilder();
  std::string date_format = {};

  /// Reads a date by the declared format, or else with `parse_date`, which also takes a zone or parts of a second.
  std::optional<double> days_of(const std::string& text) const {
    std::tm time{};
    time.tm_mday = 1;
    time.tm_year = 70;
    const char* end = date_format.empty() ? nullptr : strptime(text.c_str(), date_format.c_str(), &time);
    if (end == nullptr || *end != '\0') return parse_date(text, day_first);
    return parse_date(fmt::format("{:04}-{}-{} {}:{}:{}", 1900 + time.tm_year, 1 + time.tm_mon, time.tm_mday,
                                  time.tm_hour, time.tm_min, time.tm_sec),
                      false);
  }

  void add(const Word& word, const Line& line) {
    if (std::ssize(word.text) > max_cell_bytes)
      line.refuse(fmt::format("Column {} is past the limit of {} bytes for a cell.", in_quotes(name), max_cell_bytes));
    if (!word.is_quoted && (word.text == "?" || word.text.empty())) return cells.add_missing();
    const std::optional<double> value = type == Type::numeric ? parse_number(word.text, '.')
                                        : type == Type::date  ? days_of(word.text)
                                                              : std::nullopt;
    // A word among numbers is left to the rules for any table, so that data.missing can name it.
    if (!value || is_long_integer(word.text)) return cells.add_text(word.text);
    type == Type::date ? cells.add_day(*value) : cells.add_number(*value);
  }
};

Attribute read_attribute(Line& line) {
  using Type = Attribute::Type;
  Attribute attribute{clean_text(trim(line.take(" \t{").text))};
  if (line.skip('{')) {
    attribute.type = Type::nominal;
    attribute.implied = line.take(",}");
    return attribute;
  }
  const std::string type = fold_case(line.take(" \t[").text);
  if (type == "string") {
    attribute.type = Type::string;
    attribute.implied = {"?"};
  } else if (type == "date") {
    const std::string format = line.take("\n").text;
    attribute = {attribute.name,
                 Type::date,
                 {"1970-01-01"},
                 format.find('d') < format.find('M'),
                 ColumnBuilder(ColumnBuilder::Holds::days),
                 strptime_format(format)};
  } else if (type != "numeric" && type != "real" && type != "integer") {
    line.refuse(fmt::format("Column {} has the ARFF type {}, and Lamina takes only numeric, nominal, string and date.",
                            in_quotes(attribute.name), in_quotes(type)));
  }
  return attribute;
}

void read_dense_row(Line& line, std::vector<Attribute>& attributes) {
  const std::string_view ends = line.has(',') ? ",\t" : " \t";
  for (Attribute& attribute : attributes) {
    const bool follows_comma = &attribute != attributes.data() && line.skip(',');
    if (line.is_done() && !follows_comma)
      line.refuse(fmt::format("This row ends before column {}.", in_quotes(attribute.name)));
    attribute.add(line.take(ends), line);
  }
}

/// As in `{1 x, 3 'a b'}`, with rising indices from 0.
void read_sparse_row(Line& line, std::vector<Attribute>& attributes) {
  std::size_t next = 0;
  const auto imply_up_to = [&](std::size_t end) {
    for (; next < end; ++next) attributes[next].add(attributes[next].implied, line);
  };
  while (!line.skip('}')) {
    const std::string written = line.take(" \t").text;
    std::size_t index = attributes.size();
    const char* end = std::from_chars(written.data(), written.data() + written.size(), index).ptr;
    if (*end != '\0' || index < next || index >= attributes.size()) {
      line.refuse(fmt::format("A sparse row is {{INDEX VALUE, ...}}, with rising indices below {}, but this has {}.",
                              attributes.size(), written.empty() ? "no end" : in_quotes(written)));
    }
    imply_up_to(index);
    attributes[next++].add(line.take(",}"), line);
    line.skip(',');
  }
  imply_up_to(attributes.size());
}

void read_row(Line& line, std::vector<Attribute>& attributes) {
  line.skip('{') ? read_sparse_row(line, attributes) : read_dense_row(line, attributes);
  line.skip(',');
  if (line.skip('{')) line.refuse("This row has a weight in braces. Make it a column, and name that in data.weight.");
  if (line.is_done()) return;
  line.refuse(fmt::format("This row has more cells than the {} that the header declares, from {} on.",
                          attributes.size(), in_quotes(line.take(",").text)));
}

/// Checks the size before the rows are read, since a sparse row of a few bytes takes memory for every column.
void check_cells(const std::string& file, std::string_view data, std::int64_t columns) {
  std::int64_t rows = 0;
  for (; !data.empty(); data.remove_prefix(first_line(data).size()))
    rows += Line(first_line(data), file, 0).is_done() ? 0 : 1;
  if (rows * columns > max_implied_cells) {
    throw InputError(
        {file}, fmt::format("Its {} rows by {} columns are past the limit of {} cells. LIBSVM files stay sparse.", rows,
                            columns, max_implied_cells));
  }
  check_size(file, static_cast<double>(rows), static_cast<double>(columns), sizeof(double));
}

}  // namespace

bool looks_like_arff(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = trim(first_line(text));
    if (!line.empty() && line[0] != '%') return equals_lower(line.substr(0, line.find_first_of(" \t'\"")), "@relation");
    text.remove_prefix(first_line(text).size());
  }
  return false;
}

Table read_arff(const std::string& file, std::string_view text) {
  Table table{.file = file, .has_header = true};
  std::vector<Attribute> attributes;
  bool is_in_data = false;
  for (int number = 1; !text.empty(); ++number) {
    Line line(first_line(text), file, number);
    text.remove_prefix(first_line(text).size());
    if (line.is_done()) continue;
    if (is_in_data) {
      ++table.rows;
      read_row(line, attributes);
      table.lines.push_back(number);
      continue;
    }
    const std::string keyword = line.take(" \t'\"").text;
    if (equals_lower(keyword, "@attribute")) {
      attributes.push_back(read_attribute(line));
      check_size(file, 0, static_cast<double>(attributes.size()), 0);
    } else if (equals_lower(keyword, "@data")) {
      is_in_data = true;
      check_cells(file, text, std::ssize(attributes));
    } else if (!equals_lower(keyword, "@relation")) {
      line.refuse(fmt::format("An ARFF header has only @relation, @attribute and @data, but this line starts with {}.",
                              in_quotes(keyword)));
    }
  }
  std::vector<std::string> names;
  for (const Attribute& attribute : attributes) names.push_back(attribute.name);
  name_columns(table, names);
  for (std::size_t i = 0; i < attributes.size(); ++i) {
    std::move(attributes[i].cells).finish(table.columns[i]);
    table.columns[i].is_categorical = attributes[i].type == Attribute::Type::nominal;
  }
  return table;
}

}  // namespace lamina::tables
