#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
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

/// Numbers, with NaN for a missing one, or else words. Copies share the cells.
struct Column {
  std::string name;
  /// Row i is at offset + i * stride, so that the columns of an array share its memory.
  std::shared_ptr<const Numbers> numbers = {};
  std::int64_t offset = 0;
  std::int64_t stride = 1;
  std::shared_ptr<const Words> words = {};
  /// The decimal mark of the numbers among `words`.
  char decimal = '.';
  /// The numbers were dates, and are days since 1970.
  bool holds_days = false;

  bool holds_bytes() const { return numbers && std::holds_alternative<Bytes>(*numbers); }
  double number(std::int64_t row) const;
  void gather(std::span<const std::int64_t> rows, double* out) const;

  /// Calls `visit(row, number)` for each of these rows, several times faster than `number` could.
  template <class Visit> void for_each(std::span<const std::int64_t> rows, Visit visit) const {
    with_cells([&](const auto* cells) {
      for (const std::int64_t row : rows) visit(row, static_cast<double>(cells[row * stride]));
    });
  }

  /// The same for the first `rows` rows.
  template <class Visit> void for_each(std::int64_t rows, Visit visit) const {
    with_cells([&](const auto* cells) {
      for (std::int64_t row = 0; row < rows; ++row) visit(row, static_cast<double>(cells[row * stride]));
    });
  }

 private:
  template <class Use> void with_cells(Use use) const {
    if (const auto* floats = std::get_if<std::vector<float>>(numbers.get())) return use(floats->data() + offset);
    if (const auto* doubles = std::get_if<std::vector<double>>(numbers.get())) return use(doubles->data() + offset);
    use(std::get<Bytes>(*numbers).values.data() + offset);
  }
};

/// A file's cells, before they are given a meaning.
struct Table {
  std::string file;
  std::int64_t rows = 0;
  std::vector<Column> columns = {};
  /// Without a header, a column's name is its position.
  bool has_header = false;
  /// LIBSVM: the first column is the label, and a column that the file never mentions is all 0.
  bool sparse = false;
  /// The last columns that came from a file of targets.
  int appended_targets = 0;
  /// Each row's line in a text file.
  std::vector<std::int32_t> lines = {};
  /// For some of the rows of a larger table: where each came from, as `text_origin` or `array_origin` says it.
  std::function<std::string(std::int64_t row)> origin = {};
  /// For a sample that stands for a larger table, the rows of that. Its Words then hold all that table's words.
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

/// The column at this position or of this name; failing that, the only one whose `fold_name` is the same.
std::optional<int> find_column(const Table& table, const Value& name_or_position);

/// Like `find_column`, but explains what the file holds where there is no such column.
int require_column(const Table& table, const Value& name_or_position);

/// The items of a list, the value itself, or nothing for null.
std::span<const Value> one_or_many(const Value& value);

/// Refuses a shape that is past a limit or cannot fit in memory, before anything is allocated for it.
void check_size(const std::string& file, double rows, double columns, int bytes_per_cell);

/// `parallel_for` that throws the error of the first task that has one, so that messages do not depend on timing.
void parallel_for_ordered(std::int64_t count, const std::function<void(std::int64_t)>& task);

}  // namespace lamina::tables
