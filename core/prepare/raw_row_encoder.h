#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "prepare/column_types.h"

namespace lamina {

/// One cell of a raw row.
struct RawCell {
  /// NaN is a missing value. A boolean is 0 or 1, and a date is days since 1970 in UTC.
  double number = NAN;
  /// Where it is set, it stands in place of `number`, and is read as a cell of a text file with a decimal point.
  const char* text = nullptr;
};

/// Makes one raw row into a model's inputs, exactly as a table of that row would be made. Threads may share it.
class RawRowEncoder {
 public:
  /// Refuses a model of a time series or of sound. `preprocessing` must outlive the encoder.
  explicit RawRowEncoder(const Preprocessing& preprocessing);

  /// The names of the cells that a row has, in their order. These are the model's features.
  const std::vector<std::string>& columns() const { return columns_; }
  /// The number of inputs that `encode` writes.
  int width() const { return width_; }

  /// Throws an InputError for a cell that is not of its column's type, and gives no warnings. It allocates nothing,
  /// except for a long number in a column of categories or with thousands marks, and for unknown text beyond ASCII.
  void encode(std::span<const RawCell> row, float* inputs) const { write(row, inputs); }
  void encode(std::span<const RawCell> row, double* inputs) const { write(row, inputs); }

 private:
  template <class T> void write(std::span<const RawCell> row, T* inputs) const;
  double number_of(std::size_t column, const RawCell& cell) const;
  /// Nothing for a missing cell, and -1 for an unknown category.
  std::optional<std::int32_t> place_of(std::size_t column, const RawCell& cell) const;
  [[noreturn]] void refuse(std::size_t column, const RawCell& cell, const char* cause) const;

  const std::vector<Feature>& features_;
  const TargetStatistics* statistics_;
  tables::CellRules rules_;
  std::vector<std::string> columns_;
  std::vector<tables::CategoryIndex> categories_;
  int width_ = 0;
};

}  // namespace lamina
