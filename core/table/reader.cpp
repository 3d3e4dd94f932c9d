#include "table/reader.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "table/column_index.h"

namespace lamina::tables {
namespace {

/// The slice's dictionary holds only the words of its own rows.
Words slice_of(const Words& words, std::int64_t first, std::int64_t rows) {
  Words slice;
  std::unordered_map<std::int32_t, std::int32_t> codes;
  for (const std::int32_t code : std::span(words.codes).subspan(first, rows)) {
    const auto [entry, is_new] = codes.try_emplace(code, static_cast<std::int32_t>(codes.size()));
    if (is_new) slice.distinct.push_back(words.distinct[code]);
    slice.codes.push_back(entry->second);
  }
  return slice;
}

class WholeTableReader : public TableReader {
 public:
  WholeTableReader(std::string name, const char* obstacle, std::function<Table()> load)
      : TableReader(std::move(name), {}), obstacle_(obstacle), load_(std::move(load)) {}

  bool is_done() const override { return !load_ && next_row_ == table_.rows; }
  double share_read() const override {
    return load_ ? 0 : static_cast<double>(next_row_) / static_cast<double>(table_.rows);
  }
  const char* obstacle() const override { return obstacle_; }

 private:
  Table next(BatchLimit limit) override {
    if (load_) {
      table_ = std::exchange(load_, nullptr)();
      lines_ = std::exchange(table_.lines, {});
    }
    const std::int64_t first = next_row_;
    Table batch = table_;
    batch.rows = std::min(limit.rows_of(std::ssize(table_.columns) * 8), table_.rows - first);
    next_row_ += batch.rows;
    if (!lines_.empty()) batch.lines.assign(lines_.begin() + first, lines_.begin() + next_row_);
    if (batch.rows == table_.rows) return batch;
    if (lines_.empty()) batch.origin = array_origins(batch.file, first);
    for (Column& column : batch.columns) {
      column.offset += first * (column.nonzeros ? 1 : column.stride);
      if (column.words) column.words = std::make_shared<const Words>(slice_of(*column.words, first, batch.rows));
    }
    return batch;
  }

  const char* obstacle_;
  std::function<Table()> load_;
  Table table_;
  std::vector<std::int32_t> lines_;
  std::int64_t next_row_ = 0;
};

}  // namespace

std::int64_t BatchLimit::rows_of(std::int64_t row_bytes) const {
  const std::size_t fitting = bytes / static_cast<std::size_t>(std::max<std::int64_t>(row_bytes, 1));
  return static_cast<std::int64_t>(std::clamp<std::size_t>(fitting, 1, rows));
}

Table TableReader::read(BatchLimit limit) {
  Table batch = is_done() ? Table{name_} : next(limit);
  has_rows_ |= batch.rows > 0 && !batch.columns.empty();
  if (!has_rows_) throw InputError({batch.file}, "The file has no rows of data.");
  return batch;
}

std::unique_ptr<TableReader> whole_table_reader(std::string name, const char* obstacle, std::function<Table()> load) {
  return std::make_unique<WholeTableReader>(std::move(name), obstacle, std::move(load));
}

std::vector<bool> named_among(const Table& table, const std::vector<Value>& named) {
  std::vector<bool> result(table.columns.size());
  ColumnIndex index(table);
  for (const Value& column : named) {
    if (const auto found = index.find(column)) result[*found] = true;
  }
  return result;
}

}  // namespace lamina::tables
