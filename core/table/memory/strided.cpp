#include <fmt/core.h>

#include <algorithm>

#include "table/memory/memory.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

class StridedReader : public TableReader {
 public:
  StridedReader(const std::string& name, StridedArray array) : TableReader(name, {}), array_(std::move(array)) {
    outline_ = {.file = name, .has_header = !array_.names.empty(), .is_array = array_.names.empty()};
    array_.names.resize(array_.columns);
    name_columns(outline_, array_.names);
  }

  bool is_done() const override { return next_row_ == array_.rows; }
  double share_read() const override { return static_cast<double>(next_row_) / static_cast<double>(array_.rows); }

 private:
  Table next(BatchLimit limit) override {
    const std::int64_t size = array_.fp64 ? sizeof(double) : sizeof(float);
    const NumberBuffer numbers = array_.fp64 ? NumberBuffer(static_cast<const double*>(array_.data), nullptr)
                                             : NumberBuffer(static_cast<const float*>(array_.data), nullptr);
    Table table = outline_;
    table.rows = std::min(limit.rows_of(array_.columns * size), array_.rows - next_row_);
    table.origin = array_origins(name(), next_row_);
    for (std::int64_t i = 0; i < array_.columns; ++i) {
      Column& column = table.columns[i];
      column.numbers = numbers;
      column.offset = (next_row_ * array_.row_stride + i * array_.column_stride) / size;
      column.stride = array_.row_stride / size;
    }
    next_row_ += table.rows;
    return table;
  }

  StridedArray array_;
  /// The columns without their cells.
  Table outline_;
  std::int64_t next_row_ = 0;
};

class StridedSource : public TableSource {
 public:
  StridedSource(std::string name, StridedArray array) : name_(std::move(name)), array_(std::move(array)) {}

  std::unique_ptr<TableReader> open(const ReadOptions& /*options*/) const override {
    return std::make_unique<StridedReader>(name_, array_);
  }

 private:
  std::string name_;
  StridedArray array_;
};

}  // namespace

std::shared_ptr<const TableSource> strided_source(std::string name, StridedArray array) {
  if (array.data == nullptr || array.rows < 1 || array.columns < 1)
    throw InputError({name}, "The array has no rows of data.");
  check_size(name, static_cast<double>(array.rows), static_cast<double>(array.columns), 0);
  if (!array.names.empty() && std::ssize(array.names) != array.columns) {
    throw InputError({name}, fmt::format("The array has {}, but {}.", counted(array.columns, "column"),
                                         counted(std::ssize(array.names), "name")));
  }
  const std::int64_t size = array.fp64 ? sizeof(double) : sizeof(float);
  if (reinterpret_cast<std::intptr_t>(array.data) % size != 0 || array.row_stride % size != 0 ||
      array.column_stride % size != 0) {
    throw InputError(
        {name}, fmt::format("The array's address and its strides, which count bytes, must be multiples of {}.", size));
  }
  for (std::string& column : array.names) column = clean_text(trim(column));
  return std::make_shared<const StridedSource>(std::move(name), std::move(array));
}

}  // namespace lamina::tables
