#include "table/json/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "table/cells.h"
#include "table/column_builder.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

constexpr const char* usable_form =
    "Lamina reads one object for each row, as pandas writes with to_json(orient='records', lines=True).";

/// What Python's json module writes for numbers that JSON does not have, and how a text file would spell them.
constexpr std::pair<std::string_view, std::string_view> python_numbers[] = {
    {"NaN", "null"}, {"Infinity", "\"inf\""}, {"-Infinity", "\"-inf\""}};

std::string without_python_numbers(std::string_view text) {
  std::string result;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto* number = std::ranges::find_if(
        python_numbers, [&](const auto& each) { return !in_string && text.substr(i).starts_with(each.first); });
    if (number != std::end(python_numbers)) {
      result += number->second;
      i += number->first.size() - 1;
      continue;
    }
    result += text[i];
    if (text[i] == '"') in_string = !in_string;
    if (text[i] == '\\' && i + 1 < text.size()) result += text[++i];
  }
  return result;
}

/// The parser's own words for a fault, without its code, its place and the text that it has read.
std::string cause_of(const nlohmann::json::exception& error) {
  std::string_view words = error.what();
  const std::size_t dash = words.find(" - ");
  words.remove_prefix(dash != std::string_view::npos ? dash + 3 : words.find("] ") + 2);
  return printable(words.substr(0, words.find("; last read")), 100);
}

bool has_stray_comma(std::string_view up_to_fault) {
  if (up_to_fault.ends_with('}') || up_to_fault.ends_with(']')) {
    up_to_fault.remove_suffix(1);
    return trim(up_to_fault).ends_with(',');
  }
  return up_to_fault.ends_with("},");
}

/// Takes the parser's events, and makes a row of each outermost object.
class RowBuilder : public nlohmann::json::json_sax_t {
 public:
  RowBuilder(const std::string& file, char decimal) : table_{.file = file, .has_header = true}, decimal_(decimal) {}

  /// One list of all the rows, which starts on this line.
  void parse_list(std::string_view text, int line) {
    list_line_ = line;
    parse(text, 0);
  }

  /// `line` is the number of a single line, or 0 for a list.
  void parse(std::string_view text, int line) {
    const bool is_plain = text.find("NaN") == std::string_view::npos && text.find("Infinity") == std::string_view::npos;
    const std::string mended = is_plain ? "" : without_python_numbers(text);
    text_ = mended.empty() ? text : mended;
    line_ = line;
    nlohmann::json::sax_parse(text_.data(), text_.data() + text_.size(), this);
  }

  Table finish(const ReadOptions& options) && {
    const auto is_known = [&](const Cells& cells) {
      return !cells.has_lists && std::ranges::count(options.known_names, cells.name) > 0;
    };
    const bool wraps_rows = has_listed_objects_ || (!has_plain_cells_ && !columns_.empty());
    if (table_.rows == 1 && wraps_rows && std::ranges::none_of(columns_, is_known)) {
      line_ = 0;
      refuse(fmt::format("This file is one JSON object of lists or other objects. {}", usable_form));
    }
    std::vector<std::string> names;
    for (const Cells& cells : columns_) names.push_back(clean_text(trim(cells.name)));
    name_columns(table_, names);
    check_size(table_.file, static_cast<double>(table_.rows), static_cast<double>(columns_.size()), sizeof(double));
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      columns_[i].finish(table_.columns[i], table_.rows);
      if (columns_[i].has_lists) mark_unusable(table_.columns[i], "lists");
    }
    return std::move(table_);
  }

  bool null() override {
    return add([](ColumnBuilder& to) { to.add_missing(); });
  }
  bool boolean(bool flag) override {
    return add([&](ColumnBuilder& to) { to.add_boolean(flag); });
  }
  bool number_integer(std::int64_t x) override {
    return add([&](ColumnBuilder& to) { to.add_integer(x); });
  }
  bool number_unsigned(std::uint64_t x) override {
    return add([&](ColumnBuilder& to) { to.add_integer(x); });
  }
  bool number_float(double x, const std::string& written) override {
    return add([&](ColumnBuilder& to) { is_long_integer(written) ? to.add_text(written) : to.add_number(x); });
  }
  bool string(std::string& text) override {
    if (std::ssize(text) > max_cell_bytes) refuse(fmt::format("A text is past the limit of {} bytes.", max_cell_bytes));
    return add([&](ColumnBuilder& to) { to.add_text(text); });
  }
  bool binary(binary_t& /*bytes*/) override { return false; }

  bool key(std::string& key) override {
    if (skipped_depth_ == 0) name_.erase(prefixes_.back()) += key;
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    has_listed_objects_ |= skipped_depth_ == 1;
    if (skipped_depth_ > 0) return skip_deeper();
    if (std::ssize(prefixes_) == max_nesting) refuse_nesting();
    name_ = prefixes_.empty() ? "" : name_ + ".";
    prefixes_.push_back(name_.size());
    return true;
  }

  bool end_object() override {
    if (skipped_depth_ > 0) return skip_shallower();
    prefixes_.pop_back();
    if (!prefixes_.empty()) return true;
    if (line_ > 0) table_.lines.push_back(line_);
    if (++table_.rows * std::ssize(columns_) > max_implied_cells)
      refuse(fmt::format("Its rows times its {} keys are past the limit of {}.", columns_.size(), max_implied_cells));
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (skipped_depth_ > 0) return skip_deeper();
    if (prefixes_.empty() && line_ == 0 && !std::exchange(is_in_list_of_rows_, true)) return true;
    Cells& column = cells();
    column.has_lists = true;
    column.builder.add_missing();
    return skip_deeper();
  }

  bool end_array() override { return skipped_depth_ == 0 || skip_shallower(); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const bool is_cut_short = position > text_.size();
    const std::string_view before = text_.substr(0, position);
    if (line_ == 0) line_ = static_cast<int>(std::ranges::count(before, '\n')) + list_line_;
    const std::string_view own_line = trim(before.substr(before.find_last_of('\n', before.size() - 2) + 1));
    const std::string_view last = own_line.substr(own_line.size() - std::min<std::size_t>(own_line.size(), 30));
    refuse(is_cut_short ? fmt::format("The JSON on this line is not complete. {}", usable_form)
                        : fmt::format("This is not valid JSON, at the end of {}: {}.{}", in_quotes(last),
                                      cause_of(error), has_stray_comma(before) ? " Remove the last comma." : ""));
  }

 private:
  struct Run {
    std::int64_t first, count;
  };

  struct Cells {
    std::string name;
    ColumnBuilder builder;
    bool has_lists = false;
    /// The rows that have the key. The others take no memory until the table's size has been checked.
    std::vector<Run> runs = {};

    std::int64_t end() const { return runs.empty() ? 0 : runs.back().first + runs.back().count; }

    void add_row(std::int64_t row) {
      if (runs.empty() || end() < row) runs.push_back({row, 0});
      ++runs.back().count;
    }

    /// Puts the cells of `given` in their rows. Its last is a missing value, which fills the rows that lack the key.
    template <class T> std::vector<T> spread(const std::vector<T>& given, std::int64_t rows) const {
      std::vector<T> all(rows, given.back());
      auto next = given.begin();
      for (const auto& [first, count] : runs) next = std::ranges::copy_n(next, count, all.begin() + first).in;
      return all;
    }

    void finish(Column& column, std::int64_t rows) {
      const bool has_gaps = builder.rows() < rows;
      if (has_gaps) builder.add_missing();
      std::exchange(builder, ColumnBuilder()).finish(column);
      if (!has_gaps) return;
      if (column.words) {
        column.words = std::make_shared<const Words>(Words{column.words->distinct, spread(column.words->codes, rows)});
      } else {
        column.numbers =
            std::make_shared<const Numbers>(spread(std::get<std::vector<double>>(*column.numbers.owned()), rows));
      }
    }
  };

  /// The column of the present key, ready for this row's cell.
  Cells& cells() {
    if (prefixes_.empty()) refuse(fmt::format("Row {} is not a JSON object. {}", table_.rows + 1, usable_form));
    auto found = places_.find(name_);
    if (found == places_.end()) {
      if (std::ssize(columns_) == max_columns) refuse(fmt::format("It is past the limit of {} columns.", max_columns));
      found = places_.emplace(name_, static_cast<std::int32_t>(columns_.size())).first;
      columns_.push_back({name_, ColumnBuilder(ColumnBuilder::Holds::numbers, decimal_)});
    }
    Cells& column = columns_[found->second];
    if (column.end() > table_.rows) refuse(fmt::format("An object has the key {} twice.", in_quotes(name_)));
    column.add_row(table_.rows);
    return column;
  }

  template <class Add> bool add(Add add_to) {
    if (skipped_depth_ > 0) return true;
    add_to(cells().builder);
    has_plain_cells_ |= prefixes_.size() == 1;
    return true;
  }

  bool skip_deeper() {
    if (++skipped_depth_ > max_nesting) refuse_nesting();
    return true;
  }

  bool skip_shallower() {
    --skipped_depth_;
    return true;
  }

  [[noreturn]] void refuse(const std::string& cause) const { throw InputError({table_.file, line_}, cause); }
  [[noreturn]] void refuse_nesting() const {
    refuse(fmt::format("Objects or lists are nested past the limit of {} levels.", max_nesting));
  }

  Table table_;
  char decimal_;
  std::vector<Cells> columns_;
  WordCodes places_;
  std::string_view text_;
  int line_ = 0;
  int list_line_ = 1;
  /// The present key, after those of the objects around it. `prefixes_` has the length of that part for each object.
  std::string name_;
  std::vector<std::size_t> prefixes_;
  /// How deep the parser is within a list that is a cell.
  int skipped_depth_ = 0;
  bool is_in_list_of_rows_ = false;
  bool has_plain_cells_ = false;
  bool has_listed_objects_ = false;
};

std::string_view without_leading_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

/// A blank line, a comment, or a Markdown fence.
bool holds_no_json(std::string_view line) {
  line = trim(line);
  return line.empty() || line.starts_with('#') || line.starts_with("//") || line.starts_with("```");
}

}  // namespace

bool looks_like_json(std::string_view text) {
  while (!text.empty() && holds_no_json(first_line(text))) text.remove_prefix(first_line(text).size());
  text = without_leading_blanks(text);
  if (!text.starts_with('{') && !text.starts_with('[')) return false;
  const std::string_view next = without_leading_blanks(text.substr(1));
  return text[0] == '[' ? next.starts_with('{') : next.starts_with('"') || trim(first_line(next)) == "}";
}

Table read_json(const std::string& file, std::string_view text, const ReadOptions& options) {
  RowBuilder rows(file, options.decimal.value_or('.'));
  int number = 1;
  for (; !text.empty() && holds_no_json(first_line(text)); ++number) text.remove_prefix(first_line(text).size());
  if (without_leading_blanks(text).starts_with('[')) {
    text = trim(text);
    rows.parse_list(text.ends_with("\n```") ? text.substr(0, text.size() - 3) : text, number);
    return std::move(rows).finish(options);
  }
  for (; !text.empty(); ++number) {
    const std::string_view line = first_line(text);
    text.remove_prefix(line.size());
    if (!holds_no_json(line)) rows.parse(trim(line), number);
  }
  return std::move(rows).finish(options);
}

}  // namespace lamina::tables
