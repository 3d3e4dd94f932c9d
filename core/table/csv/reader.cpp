#include "table/csv/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>
#include <utility>

#include "base/log.h"
#include "table/cells.h"
#include "table/csv/file_layout.h"
#include "table/limits.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

constexpr std::size_t most_block_bytes = 1 << 20;
/// So that a small batch keeps the threads busy too.
constexpr std::size_t least_blocks = 16;

/// Up to this many cells, a table keeps doubles.
constexpr std::int64_t small_table_cells = 2'000'000;

/// Neighbouring rows that one task reads.
struct Block {
  std::size_t offset = 0;
  std::size_t bytes = 0;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
};

/// Numbers each distinct cell in the order of its first appearance.
struct Dictionary {
  WordCodes codes;
  /// Their text is that of the keys, which outlast the block.
  std::vector<Cell> cells;

  std::int32_t code(const Cell& cell) {
    if (const auto known = codes.find(cell.text); known != codes.end()) return known->second;
    const auto entry = codes.emplace(cell.text, static_cast<std::int32_t>(cells.size())).first;
    cells.push_back({entry->first, cell.escape});
    return entry->second;
  }
};

/// Where a column's numbers go while they are read.
struct NumberSink {
  Numbers numbers;
  float* floats = nullptr;
  double* doubles = nullptr;
  /// Set by a cell that is no number, or one that a float cannot hold. The column is then read again as words.
  std::atomic<bool> is_text = false;
  /// Likewise for a number past this size.
  double largest = std::numeric_limits<double>::infinity();

  void allocate(std::int64_t rows, bool exact) {
    if (exact) {
      doubles = numbers.emplace<std::vector<double>>(rows).data();
    } else {
      floats = numbers.emplace<std::vector<float>>(rows).data();
    }
  }

  void put(std::int64_t row, double value) {
    if (doubles != nullptr) {
      doubles[row] = value;
      if (std::abs(value) > largest) is_text = true;
    } else if (std::abs(value) > std::numeric_limits<float>::max()) {
      is_text = true;
    } else {
      floats[row] = static_cast<float>(value);
    }
  }

  void put(std::int64_t row, std::string_view cell, char decimal) {
    if (is_text.load(std::memory_order_relaxed)) return;
    const auto number = parse_number(cell, decimal);
    if (!number && !is_missing(cell)) is_text = true;
    put(row, number.value_or(std::numeric_limits<double>::quiet_NaN()));
  }
};

Cell cell_at(const std::vector<Cell>& cells, std::size_t i) { return i < cells.size() ? cells[i] : Cell{}; }

class CsvReader : public TableReader {
 public:
  CsvReader(FileBytes file, std::size_t start, const ReadOptions& options)
      : TableReader(file.name(), options), file_(std::move(file)), layout_(find_file_layout(file_, start, options)) {
    table_.file = name();
    table_.has_header = !layout_.names.empty();
    if (layout_.sample.empty()) return;
    name_columns(table_, table_.has_header ? layout_.names : std::vector<std::string>(layout_.width));
    const std::vector<char> marks =
        options.decimal ? std::vector(layout_.width, *options.decimal) : guess_decimal_marks(table_, layout_);
    for (std::size_t i = 0; i < marks.size(); ++i) table_.columns[i].decimal = marks[i];
    for (std::size_t i = 0; i < marks.size(); ++i) {
      table_.columns[i].has_padded_numbers =
          std::ranges::any_of(layout_.sample, [&](const Record& record) { return is_padded_code(record.cell(i)); });
    }
    outline_ = table_;
    offset_ = layout_.body_begin;
    line_ = layout_.body_line;
    if (options.keeps_empty_rows) empty_rows_ = layout_.width == 1 ? EmptyRows::all : EmptyRows::delimited;
  }

  bool is_done() const override { return offset_ == layout_.body_end; }
  double share_read() const override {
    return 1 - static_cast<double>(layout_.body_end - offset_) / static_cast<double>(file_.size());
  }
  bool suits_float(int column) const override { return !needs_double(column); }

 private:
  Table next(BatchLimit limit) override {
    table_ = outline_;
    find_rows(limit);
    check_size(table_.file, static_cast<double>(table_.rows), static_cast<double>(layout_.width), sizeof(float));
    read_numbers();
    read_words();
    while (table_.columns.size() > std::max(layout_.required, kept_columns_) && is_empty(table_.columns.back())) {
      table_.columns.pop_back();
    }
    // Batches must agree on their columns, so one that was kept stays.
    kept_columns_ = table_.columns.size();
    return std::move(table_);
  }

  /// A last row such as "Total,,12,30" in a column that has no other such word.
  bool is_totals_row(const RecordReader& before) const {
    const int line = before.line();
    // Every row is asked, so most are turned away by their first letter.
    const auto letter = std::ranges::find_if(before.rest(), [](char c) { return c != '"' && c != ' ' && c != '\t'; });
    if (line == layout_.sample.front().line || letter == before.rest().end() ||
        std::string_view("TtGgSs").find(*letter) == std::string_view::npos) {
      return false;
    }
    RecordReader reader = before;
    reader.skip();
    if (reader.find_record()) return false;
    const std::vector<Cell> cells = RecordReader(before).read();
    const std::string_view word = cells[0].text.substr(0, cells[0].text.find(':'));
    const auto is_word = [&](std::string_view lower) { return equals_lower(word, lower); };
    const auto is_sum = [](const Cell& cell) { return cell.text.empty() || is_typed(cell.text); };
    const auto repeats = [&](const Record& record) { return record.line != line && record.cell(0) == cells[0].text; };
    return std::ranges::any_of(std::array{"total", "totals", "grand total", "sum"}, is_word) &&
           std::all_of(cells.begin() + 1, cells.end(), is_sum) && std::ranges::none_of(layout_.sample, repeats);
  }

  /// One quick pass, after which the blocks can be read in parallel into their final places.
  void find_rows(BatchLimit limit) {
    const std::size_t block_bytes = std::min(most_block_bytes, limit.bytes / least_blocks) + 1;
    const std::size_t start = offset_;
    const auto is_full = [&](std::size_t offset) { return table_.rows >= limit.rows || offset - start >= limit.bytes; };
    blocks_.clear();
    for (std::size_t bytes = block_bytes; !is_done();) {
      const std::size_t before = offset_;
      const BytePiece lines = file_.read_lines(offset_, bytes, layout_.body_end);
      if (!add_block(lines.bytes, is_full)) return;
      bytes = offset_ > before ? block_bytes : 2 * std::max(bytes, lines.bytes.size());
    }
  }

  /// Moves past the rows of `lines` that the text after them cannot change. Returns false at a row past the batch.
  template <class IsFull> bool add_block(std::string_view lines, const IsFull& is_full) {
    const std::size_t start = offset_;
    const bool is_last = start + lines.size() == layout_.body_end;
    RecordReader reader(table_.file, lines, layout_.delimiter, line_);
    const auto move_on = [&] {
      offset_ = start + lines.size() - reader.rest().size();
      line_ = reader.line();
    };
    try {
      for (bool has_block = false; reader.find_record(empty_rows_);) {
        move_on();
        if (is_totals_row(reader)) {
          if (!is_last) return true;
          notice(fmt::format("{}:{}: Skipped a row of totals under the table.", table_.file, line_));
          reader.skip();
          has_block = false;
          continue;
        }
        if (is_full(offset_)) return false;
        reader.skip();
        if (!std::exchange(has_block, true)) blocks_.push_back({offset_, 0, table_.rows});
        table_.lines.push_back(line_);
        move_on();
        blocks_.back().bytes = offset_ - blocks_.back().offset;
        ++blocks_.back().rows;
        ++table_.rows;
      }
    } catch (const InputError&) {
      // A quote may be closed after these lines.
      if (is_last || reader.rest().size() > 2 * max_cell_bytes) throw;
      return true;
    }
    if (is_last) move_on();
    return true;
  }

  const std::vector<Cell>& read_row(RecordReader& reader, std::int64_t row) const {
    const std::vector<Cell>& cells = reader.read();
    std::size_t used = cells.size();
    while (used > layout_.width && cells[used - 1].text.empty()) --used;
    if (used >= layout_.required && used <= layout_.width) return cells;
    if (std::ranges::all_of(cells, &std::string_view::empty, &Cell::text)) return cells;
    const std::string cause = used < layout_.required
                                  ? fmt::format("It ends before column {}.", table_.label(static_cast<int>(used)))
                                  : fmt::format("Its last cell is {}. A cell that holds the delimiter needs quotes.",
                                                in_quotes(cells[used - 1].text));
    throw InputError({table_.file, table_.lines[row]},
                     fmt::format("This row has {}, but the table has {}. {}", counted(static_cast<int>(used), "cell"),
                                 counted(static_cast<int>(layout_.required), "column"), cause));
  }

  /// Calls `visit(block, row, reader)` to read each row, the blocks in parallel.
  template <class Visit> void for_each_row(const Visit& visit) const {
    parallel_for_ordered(std::ssize(blocks_), [&](std::int64_t index) {
      const Block& block = blocks_[index];
      const BytePiece text = file_.read(block.offset, block.bytes);
      RecordReader reader(table_.file, text.bytes, layout_.delimiter, table_.lines[block.first_row]);
      for (std::int64_t row = block.first_row; row < block.first_row + block.rows; ++row) {
        // Where blank lines are rows, a block has nothing to pass over.
        if (empty_rows_ != EmptyRows::all) reader.find_record(empty_rows_);
        visit(index, row, reader);
      }
    });
  }

  /// Whether a float would lose what tells a column's values apart, as in times and long codes.
  bool needs_double(std::size_t column) const {
    double low = std::numeric_limits<double>::infinity();
    double high = -low;
    for (const Record& record : layout_.sample) {
      const double value = parse_number(record.cell(column), outline_.columns[column].decimal).value_or(NAN);
      low = std::fmin(low, value);
      high = std::fmax(high, value);
    }
    const double size = std::max(-low, high);
    return size > 1 << 24 || (high > low && size > 1000 * (high - low));
  }

  std::vector<bool> chosen(const std::vector<Value>& columns) const {
    // Positions from the end do not count the empty columns that will be dropped.
    Table used = {.file = table_.file, .columns = table_.columns};
    used.columns.resize(layout_.required);
    std::vector<bool> result = named_among(used, columns);
    result.resize(layout_.width);
    return result;
  }

  void read_numbers() {
    const std::vector<bool> as_text = chosen(options().text_columns);
    const std::vector<bool> exact = chosen(options().exact_columns);
    const std::vector<bool> labels = chosen(options().label_columns);
    const bool all_exact = options().all_exact || table_.rows * std::ssize(table_.columns) <= small_table_cells;
    std::vector<NumberSink> sinks(layout_.width);
    parallel_for_ordered(std::ssize(sinks), [&](std::int64_t i) {
      const std::string_view first = layout_.sample.front().cell(i);
      const auto is_code = [&](const Record& record) { return is_zero_padded(record.cell(i)); };
      sinks[i].is_text = as_text[i] || (exact[i] && std::ranges::any_of(layout_.sample, is_code)) ||
                         (!is_missing(first) && !parse_number(first, table_.columns[i].decimal));
      if (labels[i]) sinks[i].largest = 0x1p53 - 1;
      if (!sinks[i].is_text) sinks[i].allocate(table_.rows, all_exact || exact[i] || needs_double(i));
    });
    const bool may_be_bare = std::ranges::none_of(sinks, [](const NumberSink& sink) { return sink.is_text.load(); }) &&
                             std::ranges::count(table_.columns, ',', &Column::decimal) == 0;
    for_each_row([&](std::int64_t, std::int64_t row, RecordReader& reader) {
      thread_local std::vector<double> values;
      values.resize(sinks.size());
      if (may_be_bare && reader.read_bare_numbers(values)) {
        for (std::size_t i = 0; i < sinks.size(); ++i) sinks[i].put(row, values[i]);
        return;
      }
      const std::vector<Cell>& cells = read_row(reader, row);
      for (std::size_t i = 0; i < sinks.size(); ++i)
        sinks[i].put(row, cell_at(cells, i).text, table_.columns[i].decimal);
    });
    for (std::size_t i = 0; i < sinks.size(); ++i) {
      if (!sinks[i].is_text) table_.columns[i].numbers = std::make_shared<const Numbers>(std::move(sinks[i].numbers));
    }
  }

  void read_words() {
    std::vector<std::size_t> columns;
    for (std::size_t i = 0; i < layout_.width; ++i) {
      if (!table_.columns[i].numbers) columns.push_back(i);
    }
    if (columns.empty()) return;
    std::vector<Words> words(columns.size(), {{}, std::vector<std::int32_t>(table_.rows)});
    std::vector<std::vector<Dictionary>> dictionaries(columns.size(), std::vector<Dictionary>(blocks_.size()));
    for_each_row([&](std::int64_t block, std::int64_t row, RecordReader& reader) {
      const std::vector<Cell>& cells = read_row(reader, row);
      for (std::size_t i = 0; i < columns.size(); ++i) {
        words[i].codes[row] = dictionaries[i][block].code(cell_at(cells, columns[i]));
      }
    });
    std::atomic<bool> not_utf8 = false;
    parallel_for_ordered(std::ssize(columns), [&](std::int64_t i) {
      const Dictionary whole = merge(std::move(dictionaries[i]), words[i].codes);
      for (const Cell& cell : whole.cells) {
        if (!is_utf8(cell.text)) not_utf8 = true;
        words[i].distinct.push_back(cell.str());
      }
      table_.columns[columns[i]].words = std::make_shared<const Words>(std::move(words[i]));
    });
    if (not_utf8 && !std::exchange(has_told_encoding_, true))
      notice(table_.file + ": Read as Windows-1252, since it is not UTF-8. data.encoding names another.");
  }

  /// Turns the codes of each block's own dictionary into those of one for the whole column.
  Dictionary merge(std::vector<Dictionary> dictionaries, std::vector<std::int32_t>& codes) const {
    Dictionary whole;
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      std::vector<std::int32_t> merged;
      for (const Cell& cell : dictionaries[i].cells) merged.push_back(whole.code(cell));
      for (auto& code : std::span(codes).subspan(blocks_[i].first_row, blocks_[i].rows)) code = merged[code];
      dictionaries[i] = {};
    }
    return whole;
  }

  bool is_empty(const Column& column) const {
    if (column.words) return std::ranges::all_of(column.words->distinct, &std::string::empty);
    for (std::int64_t row = 0; row < table_.rows; ++row) {
      if (!std::isnan(column.number(row))) return false;
    }
    return true;
  }

  FileBytes file_;
  FileLayout layout_;
  /// The columns without their cells.
  Table outline_;
  /// The place in the file, and the line, of what is still to be read.
  std::size_t offset_ = 0;
  int line_ = 1;
  EmptyRows empty_rows_ = EmptyRows::none;
  std::size_t kept_columns_ = 1;
  bool has_told_encoding_ = false;
  // Of the rows that are being read.
  Table table_;
  std::vector<Block> blocks_;
};

}  // namespace

std::unique_ptr<TableReader> open_csv(FileBytes file, std::size_t start, const ReadOptions& options) {
  return std::make_unique<CsvReader>(std::move(file), start, options);
}

}  // namespace lamina::tables
