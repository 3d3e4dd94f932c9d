#include "table/csv/writer.h"

#include <fmt/compile.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/log.h"
#include "base/parallel_ranges.h"
#include "table/cells.h"
#include "table/text.h"

namespace lamina {
namespace {

bool looks_like_formula(std::string_view cell) {
  if (cell.starts_with('\t') || cell.starts_with('\r')) return true;
  cell = tables::trim(cell);
  if (cell.find_first_of("=+-@") != 0 || cell == "+" || cell == "-") return false;
  const bool has_digit = cell.find_first_of("0123456789") != std::string_view::npos;
  return !has_digit || (!tables::parse_number(cell, '.') && !tables::parse_number(cell, ','));
}

}  // namespace

void CsvWriter::start_cell() {
  if (row_started_) content_ += ',';
  row_started_ = true;
}

void CsvWriter::text(std::string_view cell) {
  start_cell();
  // A spreadsheet may split at semicolons or tabs, which would start a cell in the middle of this one.
  const bool quote = cell.find_first_of(",;\t\"\r\n") != std::string_view::npos || cell != tables::trim(cell);
  if (quote) content_ += '"';
  if (!verbatim_ && looks_like_formula(cell)) {
    content_ += '\'';
    ++guarded_;
  }
  for (const char letter : cell) content_.append(letter == '"' ? 2 : 1, letter);
  if (quote) content_ += '"';
}

void CsvWriter::number(double cell) {
  start_cell();
  char text[32];
  if (!std::isnan(cell)) content_.append(text, fmt::format_to(text, FMT_COMPILE("{}"), cell) - text);
}

void CsvWriter::end_row() {
  // Readers skip a blank line, which would shift every later row.
  if (content_.empty() || content_.back() == '\n') content_ += "\"\"";
  content_ += '\n';
  row_started_ = false;
}

void CsvWriter::rows(std::int64_t count, const std::function<void(CsvWriter&, std::int64_t)>& write_cells) {
  constexpr std::int64_t most_parts = 128, least_rows = 64;
  const std::int64_t step = std::max(range_count(count, most_parts), least_rows);
  std::vector<CsvWriter> parts(range_count(count, step), CsvWriter(verbatim_));
  parallel_for_ranges(count, step, [&](std::int64_t first, std::int64_t end) {
    // Neighbours in `parts` share a cache line, so each is written only once.
    CsvWriter part(verbatim_);
    for (std::int64_t row = first; row < end; ++row) {
      write_cells(part, row);
      part.end_row();
    }
    parts[first / step] = std::move(part);
  });
  std::size_t size = content_.size();
  for (const CsvWriter& part : parts) size += part.content_.size();
  content_.reserve(size);
  for (CsvWriter& part : parts) {
    content_ += part.take();
    guarded_ += part.guarded_;
  }
}

std::string CsvWriter::finish() && {
  if (guarded_ > 0) {
    notice(fmt::format("Put ' before {} that a spreadsheet would run as a formula. {} leaves them as they are.",
                       tables::counted(guarded_, "cell"), option_name("verbatim")));
  }
  return std::move(content_);
}

}  // namespace lamina
