#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace lamina {

/// Builds CSV that reads back exactly, and whose text stays text in a spreadsheet.
class CsvWriter {
 public:
  /// Unless `verbatim`, text that a spreadsheet would run as a formula gets a leading apostrophe.
  explicit CsvWriter(bool verbatim) : verbatim_(verbatim) {}

  void text(std::string_view cell);
  /// NaN gives an empty cell.
  void number(double cell);
  void end_row();
  /// Adds `count` rows, on all threads. `write_cells(csv, row)` gives the cells of one to the writer that it is handed.
  void rows(std::int64_t count, const std::function<void(CsvWriter&, std::int64_t)>& write_cells);

  /// The rows since the last call.
  std::string take() { return std::exchange(content_, {}); }

  /// The rest. Tells the user how many cells got an apostrophe.
  std::string finish() &&;

 private:
  void start_cell();

  bool verbatim_;
  bool row_started_ = false;
  std::int64_t guarded_ = 0;
  std::string content_;
};

}  // namespace lamina
