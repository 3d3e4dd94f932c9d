#include "table/csv/row_finder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/large_vector.h"
#include "base/log.h"
#include "table/cells.h"
#include "table/limits.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

constexpr std::size_t most_block_bytes = 1 << 20;
/// So that a small batch keeps the threads busy too.
constexpr std::size_t least_blocks = 64;

/// Whether the next record is the last of the reader's text, and is one such as "Total,,12,30".
bool looks_like_totals(const RecordReader& before) {
  // This runs for every row, so the first letter rules most of them out quickly.
  const auto letter = std::ranges::find_if(before.rest(), [](char c) { return c != '"' && c != ' ' && c != '\t'; });
  if (letter == before.rest().end() || std::string_view("TtGgSs").find(*letter) == std::string_view::npos) {
    return false;
  }
  RecordReader reader = before;
  reader.skip();
  if (reader.find_record()) return false;
  const std::vector<Cell> cells = RecordReader(before).read();
  const std::string_view word = cells[0].text.substr(0, cells[0].text.find(':'));
  const auto is_sum = [](const Cell& cell) { return cell.text.empty() || is_typed(cell.text); };
  return equals_any_lower(word, {"total", "totals", "grand total", "sum"}) &&
         std::all_of(cells.begin() + 1, cells.end(), is_sum);
}

}  // namespace

/// A run of whole lines, and the rows found there on the guess that its first line starts a record.
struct RowFinder::Stretch {
  std::size_t begin = 0, end = 0;
  /// The rows may stop short of the end. Their lines are counted from 0 at `begin`.
  std::size_t first_row_begin = 0, last_row_begin = 0, rows_end = 0;
  std::vector<std::int32_t> lines = {};
  int line_after_rows = 0;
};

FoundRows RowFinder::next(BatchLimit limit) {
  limit_ = limit;
  batch_start_ = offset_;
  const std::size_t block_bytes = std::min(most_block_bytes, limit.bytes / least_blocks) + 1;
  const std::vector<Stretch> stretches = scan_ahead(block_bytes);
  std::size_t rows = 0;
  for (const Stretch& stretch : stretches) rows += stretch.lines.size();
  // The stretches stop up to two blocks short of the file's end, so this leaves room for three more.
  found_ = {{}, reserved_vector<std::int32_t>(rows + 3 * rows / (stretches.size() + 1))};

  // Text in which no row ends is tried again at twice the length, so that a long record takes linear time.
  std::size_t least_bytes = 0;
  for (auto stretch = stretches.begin(); bytes_left() > 0;) {
    while (stretch != stretches.end() && stretch->end <= offset_ + least_bytes) ++stretch;
    if (stretch != stretches.end() && adopt(*stretch)) continue;
    // Stopping where a stretch ends lets the next one be adopted.
    const std::size_t before = offset_, bytes = std::max(block_bytes, least_bytes);
    const bool is_near = stretch != stretches.end() && stretch->end - offset_ <= 3 * bytes;
    const BytePiece lines =
        is_near ? file_.read(offset_, stretch->end - offset_) : file_.read_lines(offset_, bytes, layout_.body_end);
    if (!add_block(lines.bytes)) break;
    least_bytes = offset_ > before ? 0 : 2 * std::max(is_near ? 0 : bytes, lines.bytes.size());
  }
  return std::move(found_);
}

/// The stretches cover about as much text as the batch will take.
std::vector<RowFinder::Stretch> RowFinder::scan_ahead(std::size_t block_bytes) const {
  const std::vector<Record>& sample = layout_.sample;
  const std::size_t sampled_bytes = sample.back().from.data() - sample.front().from.data();
  const std::size_t row_bytes = sampled_bytes / std::max<std::size_t>(sample.size() - 1, 1) + 1;
  const std::size_t bytes = std::min({bytes_left(), limit_.bytes, static_cast<std::size_t>(limit_.rows) * row_bytes});
  std::vector<Stretch> stretches(bytes / block_bytes);
  parallel_for_ordered(std::ssize(stretches), [&](std::int64_t i) {
    stretches[i] = scan(offset_ + i * block_bytes, offset_ + (i + 1) * block_bytes);
  });
  return stretches;
}

/// Each end of the stretch is the start of the first line after that place, so that neighbours meet. It is empty if
/// there is no such line nearby.
RowFinder::Stretch RowFinder::scan(std::size_t from, std::size_t to) const {
  const std::size_t overhang = (to - from) / 8;
  const BytePiece piece = file_.read(from, std::min(to + overhang, layout_.body_end) - from);
  const auto line_after = [&](std::size_t place) {
    return place + first_line(piece.bytes.substr(place - from)).size();
  };
  const std::size_t begin = from == offset_ ? from : line_after(from), end = line_after(to);
  if (end == from + piece.bytes.size()) return {};
  Stretch stretch{begin, end};
  RecordReader reader(file_.name(), piece.bytes.substr(begin - from, end - begin), layout_.delimiter, 0);
  try {
    while (reader.find_record(kept_) && !looks_like_totals(reader)) {
      const std::size_t row_begin = end - reader.rest().size();
      const int line = reader.line();
      reader.skip();
      if (stretch.lines.empty()) stretch.first_row_begin = row_begin;
      stretch.lines.push_back(line);
      stretch.last_row_begin = row_begin;
      stretch.rows_end = end - reader.rest().size();
      stretch.line_after_rows = reader.line();
    }
  } catch (const InputError&) {
    // The guess may be wrong. If it is not, `add_block` comes to the same record, and knows its line.
    return stretch;
  }
  return stretch;
}

/// Takes the rows of a stretch whose guess was right, if the batch has room for all of them.
bool RowFinder::adopt(const Stretch& stretch) {
  const std::int64_t first_row = std::ssize(found_.lines), rows = std::ssize(stretch.lines);
  if (rows == 0 || stretch.begin != offset_ || is_full(first_row + rows - 1, stretch.last_row_begin)) return false;
  found_.blocks.push_back({stretch.first_row_begin, stretch.rows_end - stretch.first_row_begin, first_row, rows});
  for (const std::int32_t line : stretch.lines) found_.lines.push_back(line_ + line);
  offset_ = stretch.rows_end;
  line_ += stretch.line_after_rows;
  return true;
}

/// Takes the rows of `lines`, up to one that depends on later text, as an open quote does. Returns false once the batch
/// is full.
bool RowFinder::add_block(std::string_view lines) {
  const std::size_t end = offset_ + lines.size();
  const bool is_last = end == layout_.body_end;
  RecordReader reader(file_.name(), lines, layout_.delimiter, line_);
  const auto move_on = [&] {
    offset_ = end - reader.rest().size();
    line_ = reader.line();
  };
  std::vector<Block>& blocks = found_.blocks;
  try {
    for (bool has_block = false; reader.find_record(kept_);) {
      move_on();
      if (is_totals_row(reader)) {
        if (!is_last) return true;
        notice(fmt::format("{}:{}: Skipped a row of totals under the table.", file_.name(), line_));
        reader.skip();
        has_block = false;
        continue;
      }
      if (is_full(std::ssize(found_.lines), offset_)) return false;
      reader.skip();
      if (!std::exchange(has_block, true)) blocks.push_back({offset_, 0, std::ssize(found_.lines)});
      found_.lines.push_back(line_);
      move_on();
      blocks.back().bytes = offset_ - blocks.back().offset;
      ++blocks.back().rows;
    }
  } catch (const InputError&) {
    // A quote may be closed after these lines.
    if (is_last || reader.rest().size() > 2 * max_cell_bytes) throw;
    return true;
  }
  if (is_last) move_on();
  return true;
}

/// Whether a batch of so many rows has no room for one that starts at `offset`.
bool RowFinder::is_full(std::int64_t rows, std::size_t offset) const {
  return rows >= limit_.rows || offset - batch_start_ >= limit_.bytes;
}

/// A word such as "Total" is a category where the column has it elsewhere too.
bool RowFinder::is_totals_row(const RecordReader& before) const {
  const int line = before.line();
  if (line == layout_.sample.front().line || !looks_like_totals(before)) return false;
  const std::string_view word = RecordReader(before).read().front().text;
  return std::ranges::none_of(layout_.sample,
                              [&](const Record& record) { return record.line != line && record.cell(0) == word; });
}

}  // namespace lamina::tables
