#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/samples.h"
#include "base/value.h"

namespace lamina::tables {

using Rows = std::vector<std::int64_t>;

/// A column of text, with each distinct cell stored once.
struct Words {
  std::vector<std::string> distinct;
  /// Each row's place in `distinct`. Once missing cells have been told apart, they are -1.
  std::vector<std::int32_t> codes;
};

struct TextHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
};

/// A code for each word, which can be looked up without making a string.
using WordCodes = std::unordered_map<std::string, std::int32_t, TextHash, std::equal_to<>>;

struct WrittenTimes;

/// The numbers of one or more columns. They are Lamina's own, or else a caller's, which are never copied or changed.
class NumberBuffer {
 public:
  NumberBuffer() = default;
  NumberBuffer(std::shared_ptr<const Numbers> owned) : owned_(std::move(owned)) {}
  NumberBuffer(std::shared_ptr<Numbers> owned) : owned_(std::move(owned)) {}
  /// The memory stays valid for as long as `lender` lives.
  NumberBuffer(const float* cells, std::shared_ptr<const void> lender) : floats_(cells), lender_(std::move(lender)) {}
  NumberBuffer(const double* cells, std::shared_ptr<const void> lender) : doubles_(cells), lender_(std::move(lender)) {}

  explicit operator bool() const { return owned_ || floats_ != nullptr || doubles_ != nullptr; }
  bool operator==(const NumberBuffer&) const = default;

  /// Null for borrowed numbers.
  const std::shared_ptr<const Numbers>& owned() const { return owned_; }
  bool holds_floats() const { return floats_ != nullptr || std::get_if<std::vector<float>>(owned_.get()) != nullptr; }
  bool holds_doubles() const {
    return doubles_ != nullptr || std::get_if<std::vector<double>>(owned_.get()) != nullptr;
  }
  const float* floats() const { return owned_ ? std::get<std::vector<float>>(*owned_).data() : floats_; }
  const double* doubles() const { return owned_ ? std::get<std::vector<double>>(*owned_).data() : doubles_; }

  /// Calls `use` with a pointer to the first float, double or byte.
  template <class Use> void visit(Use use) const {
    if (holds_floats()) return use(floats());
    if (holds_doubles()) return use(doubles());
    use(std::get<Bytes>(*owned_).values.data());
  }

 private:
  std::shared_ptr<const Numbers> owned_;
  const float* floats_ = nullptr;
  const double* doubles_ = nullptr;
  std::shared_ptr<const void> lender_;
};

/// The cells of a sparse column that are not 0, by rising row.
struct Nonzeros {
  std::vector<std::int32_t> rows;
  std::vector<double> values;

  /// Gives the cell of any row. It is quick while the rows stay within one run of zeros.
  struct Cursor {
    const Nonzeros& cells;
    std::int64_t offset;
    std::int64_t zeros_begin = 0, zeros_end = 0;

    double operator()(std::int64_t row) { return row >= zeros_begin && row < zeros_end ? 0 : seek(row); }
    double seek(std::int64_t row);
  };
};

/// Numbers, with NaN for a missing one, or else words. Copies share the cells.
struct Column {
  std::string name;
  /// Row i is at offset + i * stride, so that the columns of an array share its memory.
  NumberBuffer numbers = {};
  std::int64_t offset = 0;
  std::int64_t stride = 1;
  std::shared_ptr<const Words> words = {};
  /// The decimal mark of the numbers among `words`.
  char decimal = '.';
  /// The numbers were dates, and are days since 1970.
  bool holds_days = false;
  /// For the times of a series that were read from text: how they were written.
  std::shared_ptr<const WrittenTimes> written = {};
  /// The source declares the column to be categories, even if they look like numbers.
  bool is_categorical = false;
  /// The source tells a missing cell from text, so a missing one is empty here, and `NA` may be a label.
  bool has_literal_text = false;
  /// What the source holds where that is nothing to train on, such as "lists". Every cell is then missing, and it is
  /// an error to use the column.
  std::string unusable = {};
  /// Some of the numbers were written with leading zeros, as codes are.
  bool has_padded_numbers = false;
  /// Where an Arrow column of integers, booleans or dates was read as text: its type, as a format string of Arrow's C
  /// interface. A copy of the column in a Parquet file gets that type back.
  std::string arrow_format = {};
  /// Set for a sparse column, whose `numbers` is then a single 0. Row i of the column is row offset + i here.
  std::shared_ptr<const Nonzeros> nonzeros = {};

  bool holds_bytes() const { return std::get_if<Bytes>(numbers.owned().get()) != nullptr; }
  double number(std::int64_t row) const;
  void gather(std::span<const std::int64_t> rows, double* out) const;

  /// Calls `visit(row, number)` for each of these rows, several times faster than `number` could.
  template <class Visit> void for_each(std::span<const std::int64_t> rows, Visit visit) const {
    with_cells([&](auto cell) {
      for (const std::int64_t row : rows) visit(row, cell(row));
    });
  }

  /// The same for the first `rows` rows.
  template <class Visit> void for_each(std::int64_t rows, Visit visit) const {
    with_cells([&](auto cell) {
      for (std::int64_t row = 0; row < rows; ++row) visit(row, cell(row));
    });
  }

  /// The same, but it may skip the zeros of a sparse column. Returns how many it has skipped.
  template <class Visit> std::int64_t for_each_stored(std::int64_t rows, Visit visit) const {
    if (!nonzeros) return for_each(rows, visit), 0;
    const auto [first, end] = nonzeros_within(rows);
    for (std::int64_t i = first; i < end; ++i) visit(nonzeros->rows[i] - offset, nonzeros->values[i]);
    return rows - (end - first);
  }

 private:
  std::pair<std::int64_t, std::int64_t> nonzeros_within(std::int64_t rows) const;

  template <class Use> void with_cells(Use use) const {
    if (nonzeros) return use(Nonzeros::Cursor{*nonzeros, offset});
    numbers.visit([&](const auto* cells) {
      use([first = cells + offset, step = stride](std::int64_t row) { return static_cast<double>(first[row * step]); });
    });
  }
};

/// The cells of a source, or one batch of them, before they are given a meaning.
struct Table {
  std::string file;
  std::int64_t rows = 0;
  std::vector<Column> columns = {};
  /// Without a header, a column's name is its position.
  bool has_header = false;
  /// LIBSVM: the first `label_columns` are the labels, and a column that the file never mentions is all 0.
  bool sparse = false;
  int label_columns = 0;
  /// The columns are the elements of an array, such as pixels, and not separate measurements.
  bool is_array = false;
  /// The last columns that came from a file of targets.
  int appended_targets = 0;
  /// Each row's line in a text file.
  std::vector<std::int32_t> lines = {};
  /// For some of the rows of a larger table: where each came from, as `text_origin` or `array_origin` says it.
  std::function<std::string(std::int64_t row)> origin = {};
  /// If this is a sample of a larger table, the number of that table's rows. The Words then hold all of its words.
  std::int64_t sampled_rows = 0;

  std::int64_t all_rows() const { return sampled_rows > 0 ? sampled_rows : rows; }

  /// "file:12: Column 'age'", or "file: Row 11 of column 3" for an array, to start a message.
  std::string place(std::int64_t row, int column) const;
  /// "'age'", or "3" without a header.
  std::string label(int column) const;
  std::vector<std::string> names() const;
};

/// The start of `Table::place`.
std::string text_origin(const std::string& file, std::int64_t line);
std::string array_origin(const std::string& file, std::int64_t row);
/// `Table::origin` for a batch that starts at this row of a source without lines.
std::function<std::string(std::int64_t)> array_origins(const std::string& file, std::int64_t first_row);

/// The column at this position or of this name; failing that, the only one whose `fold_name` is the same. A number that
/// is no position, such as 2021, is a name.
std::optional<int> find_column(const Table& table, const Value& name_or_position);

/// Like `find_column`, but explains what the file holds where there is no such column.
int require_column(const Table& table, const Value& name_or_position);

/// Gives the table a column for each name. An empty name becomes the position, and a repeated one gets a suffix.
void name_columns(Table& table, std::span<const std::string> names);

/// Refuses a column that is `unusable`.
void require_usable(const Table& table, int column);

/// The items of a list, the value itself, or nothing for null.
std::span<const Value> one_or_many(const Value& value);

/// Refuses a shape that is past a limit or cannot fit in memory, before anything is allocated for it.
void check_size(const std::string& file, double rows, double columns, int bytes_per_cell);

/// `parallel_for` that throws the error of the first task that has one, so that messages do not depend on timing.
void parallel_for_ordered(std::int64_t count, const std::function<void(std::int64_t)>& task);

}  // namespace lamina::tables
