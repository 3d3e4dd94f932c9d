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

/// Python's json module writes a missing number as NaN, which JSON does not have.
std::string with_nulls_for_nan(std::string_view text) {
  std::string result;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!in_string && text.substr(i, 3) == "NaN") {
      result += "null";
      i += 2;
      continue;
    }
    result += text[i];
    if (text[i] == '"') in_string = !in_string;
    if (text[i] == '\\' && i + 1 < text.size()) result += text[++i];
  }
  return result;
}

/// Takes the parser's events, and makes a row of each outermost object.
class RowBuilder : public nlohmann::json::json_sax_t {
 public:
  explicit RowBuilder(const std::string& file) : table_{.file = file, .has_header = true} {}

  /// `line` is the number of a single line, or 0 for a whole file.
  void parse(std::string_view text, int line) {
    const std::string mended = text.find("NaN") == std::string_view::npos ? "" : with_nulls_for_nan(text);
    text_ = mended.empty() ? text : mended;
    line_ = line;
    nlohmann::json::sax_parse(text_.data(), text_.data() + text_.size(), this);
  }

  Table finish(const ReadOptions& options) && {
    if (table_.rows == 1 && !has_plain_cells_ && !columns_.empty()) {
      line_ = 0;
      refuse(fmt::format("This file is one JSON object of lists or other objects. {}", usable_form));
    }
    std::vector<std::string> names;
    for (const Cells& cells : columns_) names.push_back(clean_text(trim(cells.name)));
    name_columns(table_, names);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      columns_[i].fill_to(table_.rows);
      std::move(columns_[i].builder).finish(table_.columns[i]);
      table_.columns[i].decimal = options.decimal.value_or('.');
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
    cells().has_lists = true;
    return skip_deeper();
  }

  bool end_array() override { return skipped_depth_ == 0 || skip_shallower(); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    const bool is_cut_short = position > text_.size();
    const std::string_view before = text_.substr(0, position);
    if (line_ == 0) line_ = static_cast<int>(std::ranges::count(before, '\n')) + 1;
    const std::string_view last = before.substr(before.size() - std::min<std::size_t>(before.size(), 30));
    refuse(is_cut_short ? fmt::format("The JSON on this line is not complete. {}", usable_form)
                        : fmt::format("This is not valid JSON in UTF-8, at the end of {}.", in_quotes(last)));
  }

 private:
  struct Cells {
    std::string name;
    ColumnBuilder builder = ColumnBuilder();
    bool has_lists = false;

    /// A row that lacks the key has no value there.
    void fill_to(std::int64_t rows) {
      while (builder.rows() < rows) builder.add_missing();
    }
  };

  /// The column of the present key, ready for this row's cell.
  Cells& cells() {
    if (prefixes_.empty()) refuse(fmt::format("Row {} is not a JSON object. {}", table_.rows + 1, usable_form));
    auto found = places_.find(name_);
    if (found == places_.end()) {
      if (std::ssize(columns_) == max_columns) refuse(fmt::format("It is past the limit of {} columns.", max_columns));
      found = places_.emplace(name_, static_cast<std::int32_t>(columns_.size())).first;
      columns_.push_back({name_});
    }
    Cells& column = columns_[found->second];
    if (column.builder.rows() > table_.rows) refuse(fmt::format("An object has the key {} twice.", in_quotes(name_)));
    column.fill_to(table_.rows);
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
  std::vector<Cells> columns_;
  WordCodes places_;
  std::string_view text_;
  int line_ = 0;
  /// The present key, after those of the objects around it. `prefixes_` has the length of that part for each object.
  std::string name_;
  std::vector<std::size_t> prefixes_;
  /// How deep the parser is within a list that is a cell.
  int skipped_depth_ = 0;
  bool is_in_list_of_rows_ = false;
  bool has_plain_cells_ = false;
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
  return text[0] == '[' ? next.starts_with('{') : next.starts_with('"') || next.starts_with("}\n");
}

Table read_json(const std::string& file, std::string_view text, const ReadOptions& options) {
  RowBuilder rows(file);
  if (without_leading_blanks(text).starts_with('[')) {
    rows.parse(trim(text), 0);
    return std::move(rows).finish(options);
  }
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = first_line(text);
    text.remove_prefix(line.size());
    if (!holds_no_json(line)) rows.parse(trim(line), number);
  }
  return std::move(rows).finish(options);
}

}  // namespace lamina::tables
