#pragma once

// The parts of an Excel workbook (ECMA-376, SpreadsheetML) that its sheets' cells refer to.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "table/zip_archive.h"

namespace lamina::tables {

/// A date or a time is stored as a number of days, and only its cell's format says so.
enum class Shown { number, date, time };

struct Style {
  Shown shown = Shown::number;
  /// A format such as 00000 gives a code its leading zeros, up to so many digits.
  std::size_t digits = 0;
};

struct Sheet {
  std::string name;
  /// Its member of the archive.
  std::string part;
  bool is_hidden = false;
};

struct Workbook {
  explicit Workbook(const ZipArchive& archive);

  /// Sheets that hold only a chart are left out.
  std::vector<Sheet> sheets;
  std::vector<std::string> shared_strings;
  /// Indexed by a cell's attribute `s`.
  std::vector<Style> styles;
  bool counts_from_1904 = false;
};

/// Gathers the text of a string item, which may come in runs of different fonts, with a phonetic guide beside them.
class RichText {
 public:
  void start(std::string_view element) { is_phonetic_ |= element == "rPh"; }
  void end(std::string_view element, std::string_view text);
  std::string take();

 private:
  std::string text_;
  bool is_phonetic_ = false;
};

/// Decodes the escapes, such as `_x000D_`, of characters that XML cannot hold.
std::string unescaped(std::string_view text);

/// Nothing unless all of `text` is a whole number of at least 0.
std::optional<std::int64_t> parse_count(std::string_view text);

}  // namespace lamina::tables
