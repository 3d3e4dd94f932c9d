#include "table/csv/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/large_vector.h"
#include "base/log.h"
#include "table/cells.h"
#include "table/csv/row_finder.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

/// Up to this many cells, a table keeps doubles.
constexpr std::int64_t small_table_cells = 2'000'000;

/// Numbers each distinct cell in the order of its first appearance.
struct Dictionary {
  WordCodes codes;
  /// The distinct cells. They point to the keys of `codes`, since the block's text is freed first.
  std::vector<Cell> cells;

  std::int32_t code(const Cell& cell) {
    if (const auto known = codes.find(cell.text); known != codes.end()) return known->second;
    const auto entry = codes.emplace(cell.text, static_cast<std::int32_t>(cells.size())).first;
    cells.push_back({entry->first, cell.escape});
    return entry->second;
  }
};

/// Where a column's cells go while they are read.
struct ColumnSink {
  Numbers numbers;
  float* floats = nullptr;
  double* doubles = nullptr;
  char decimal = '.';
  /// Set by a cell that is no number, or one that a float cannot hold. The column is then read again as words.
  std::atomic<bool> is_text = false;
  /// A number of greater magnitude sets `is_text` too.
  double largest = std::numeric_limits<double>::infinity();
  /// A column that is read as words has a dictionary for each block, and each row's code in that of its block.
  std::vector<Dictionary> dictionaries;
  std::vector<std::int32_t> codes;

  bool takes_numbers() const { return floats != nullptr || doubles != nullptr; }
  bool takes_words() const { return !dictionaries.empty(); }

  void allocate_words(std::int64_t rows, std::size_t blocks) {
    numbers = {};
    floats = nullptr;
    doubles = nullptr;
    dictionaries.resize(blocks);
    codes = large_vector<std::int32_t>(rows);
  }

  void allocate_numbers(std::int64_t rows, bool exact) {
    if (exact) {
      doubles = numbers.emplace<std::vector<double>>(large_vector<double>(rows)).data();
    } else {
      floats = numbers.emplace<std::vector<float>>(large_vector<float>(rows)).data();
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

  void put(std::int64_t block, std::int64_t row, const Cell& cell) {
    if (takes_words()) codes[row] = dictionaries[block].code(cell);
    if (is_text.load(std::memory_order_relaxed)) return;
    const auto number = parse_number(cell.text, decimal);
    if (!number && !is_missing(cell.text)) is_text = true;
    put(row, number.value_or(std::numeric_limits<double>::quiet_NaN()));
  }
};

Cell cell_at(const std::vector<Cell>& cells, std::size_t i) { return i < cells.size() ? cells[i] : Cell{}; }

EmptyRows kept_empty_rows(const ReadOptions& options, const CsvLayout& layout) {
  return !options.keeps_empty_rows ? EmptyRows::none : layout.width == 1 ? EmptyRows::all : EmptyRows::delimited;
}

class CsvReader : public TableReader {
 public:
  CsvReader(FileBytes file, std::size_t start, const ReadOptions& options)
      : TableReader(file.name(), options),
        file_(std::move(file)),
        layout_(find_file_layout(file_, start, options)),
        empty_rows_(kept_empty_rows(options, layout_)),
        finder_(file_, layout_, empty_rows_) {
    table_.file = name();
    table_.has_header = !layout_.names.empty();
    if (layout_.sample.empty()) return;
    name_columns(table_, table_.has_header ? layout_.names : std::vector<std::string>(layout_.width));
    const std::vector<char> marks =
        options.decimal ? std::vector(layout_.width, *options.decimal) : guess_decimal_marks(table_, layout_);
    for (std::size_t i = 0; i < marks.size(); ++i) {
      table_.columns[i].decimal = marks[i];
      table_.columns[i].has_padded_numbers =
          std::ranges::any_of(layout_.sample, [&](const Record& record) { return is_padded_code(record.cell(i)); });
    }
    outline_ = table_;
  }

  bool is_done() const override { return finder_.bytes_left() == 0; }
  double share_read() const override {
    return 1 - static_cast<double>(finder_.bytes_left()) / static_cast<double>(file_.size());
  }
  bool suits_float(int column) const override { return !needs_double(column); }

 private:
  Table next(BatchLimit limit) override {
    table_ = outline_;
    FoundRows found = finder_.next(limit);
    blocks_ = std::move(found.blocks);
    table_.lines = std::move(found.lines);
    table_.rows = std::ssize(table_.lines);
    check_size(table_.file, static_cast<double>(table_.rows), static_cast<double>(layout_.width), sizeof(float));
    read_columns();
    while (table_.columns.size() > std::max(layout_.required, kept_columns_) && is_empty(table_.columns.back())) {
      table_.columns.pop_back();
    }
    // Batches must agree on their columns, so one that was kept stays.
    kept_columns_ = table_.columns.size();
    return std::move(table_);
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

  /// Gives the sinks of these columns their cells, the blocks in parallel.
  void read_cells(std::vector<ColumnSink>& sinks, const std::vector<std::size_t>& columns) const {
    std::vector<char> is_wanted(sinks.size()), may_be_bare(sinks.size(), 1);
    std::vector<std::size_t> of_numbers;
    for (const std::size_t i : columns) {
      is_wanted[i] = 1;
      may_be_bare[i] = sinks[i].takes_numbers() && sinks[i].decimal == '.' ? 1 : 0;
      if (may_be_bare[i] != 0) of_numbers.push_back(i);
    }
    parallel_for_ordered(std::ssize(blocks_), [&](std::int64_t index) {
      const Block& block = blocks_[index];
      const BytePiece text = file_.read(block.offset, block.bytes);
      RecordReader reader(table_.file, text.bytes, layout_.delimiter, table_.lines[block.first_row]);
      std::vector<double> numbers(sinks.size());
      std::vector<ColumnCell> others;
      for (std::int64_t row = block.first_row; row < block.first_row + block.rows; ++row) {
        // Where blank lines are rows, every line of a block is one, so there is nothing to skip.
        if (empty_rows_ != EmptyRows::all) reader.find_record(empty_rows_);
        if (reader.read_usual(may_be_bare, numbers, others)) {
          for (const std::size_t i : of_numbers) sinks[i].put(row, numbers[i]);
          for (const auto& [i, cell] : others) {
            if (is_wanted[i] != 0) sinks[i].put(index, row, cell);
          }
        } else {
          const std::vector<Cell>& cells = read_row(reader, row);
          for (const std::size_t i : columns) sinks[i].put(index, row, cell_at(cells, i));
        }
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

  /// A column is read as numbers unless the options or the first rows speak against it.
  std::vector<ColumnSink> make_sinks() const {
    const std::vector<bool> as_text = chosen(options().text_columns);
    const std::vector<bool> exact = chosen(options().exact_columns);
    const std::vector<bool> labels = chosen(options().label_columns);
    const bool all_exact = options().all_exact || table_.rows * std::ssize(table_.columns) <= small_table_cells;
    std::vector<ColumnSink> sinks(layout_.width);
    parallel_for_ordered(std::ssize(sinks), [&](std::int64_t i) {
      const std::string_view first = layout_.sample.front().cell(i);
      const auto is_code = [&](const Record& record) { return is_zero_padded(record.cell(i)); };
      sinks[i].is_text = as_text[i] || (exact[i] && std::ranges::any_of(layout_.sample, is_code)) ||
                         (!is_missing(first) && !parse_number(first, table_.columns[i].decimal));
      if (labels[i]) sinks[i].largest = 0x1p53 - 1;
      sinks[i].decimal = table_.columns[i].decimal;
      if (sinks[i].is_text) return sinks[i].allocate_words(table_.rows, blocks_.size());
      sinks[i].allocate_numbers(table_.rows, all_exact || exact[i] || needs_double(i));
    });
    return sinks;
  }

  void read_columns() {
    std::vector<ColumnSink> sinks = make_sinks();
    std::vector<std::size_t> columns(sinks.size());
    std::iota(columns.begin(), columns.end(), 0);
    read_cells(sinks, columns);
    std::erase_if(columns, [&](std::size_t i) { return !sinks[i].is_text || sinks[i].takes_words(); });
    for (const std::size_t i : columns) sinks[i].allocate_words(table_.rows, blocks_.size());
    if (!columns.empty()) read_cells(sinks, columns);
    std::atomic<bool> not_utf8 = false;
    parallel_for_ordered(std::ssize(sinks), [&](std::int64_t i) {
      ColumnSink& sink = sinks[i];
      if (!sink.is_text) {
        table_.columns[i].numbers = std::make_shared<const Numbers>(std::move(sink.numbers));
        return;
      }
      Words words{{}, std::move(sink.codes)};
      const Dictionary whole = merge(std::move(sink.dictionaries), words.codes);
      for (const Cell& cell : whole.cells) {
        if (!is_utf8(cell.text)) not_utf8 = true;
        words.distinct.push_back(cell.str());
      }
      table_.columns[i].words = std::make_shared<const Words>(std::move(words));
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
  EmptyRows empty_rows_;
  RowFinder finder_;
  std::size_t kept_columns_ = 1;
  bool has_told_encoding_ = false;
  // These two belong to the batch that is being read.
  Table table_;
  std::vector<Block> blocks_;
};

}  // namespace

std::unique_ptr<TableReader> open_csv(FileBytes file, std::size_t start, const ReadOptions& options) {
  return std::make_unique<CsvReader>(std::move(file), start, options);
}

}  // namespace lamina::tables
