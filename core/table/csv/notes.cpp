#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/log.h"
#include "table/cells.h"
#include "table/csv/layout.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

constexpr int most_note_lines = 100;

bool is_marked_as_note(std::string_view cell) {
  return cell.find(": ") != std::string_view::npos || cell.ends_with(':') || cell.find_first_of("(*#[") == 0 ||
         cell.starts_with("©") || cell.starts_with("†");
}

bool is_rule(const Record& line) {
  const std::string_view text = line.cell(0);
  return line.filled_cells() == 1 && text.size() > 3 && text.find_first_not_of("-=_*") == std::string_view::npos;
}

/// Compares lines at the end of a text with the rows of its table.
class NoteFinder {
 public:
  enum class Verdict { row, maybe_note, note };

  NoteFinder(const std::vector<Record>& records, const ReadOptions& options)
      : options_(options), width_(usual_width(records)), typed_(width_) {
    // Titles and notes lie at the ends, so the middle shows what a row is like.
    const auto middle = std::span(records).subspan(records.size() / 4, std::max<std::size_t>(records.size() / 2, 1));
    for (const Record& record : middle) {
      if (record.filled_cells() < std::min<std::size_t>(width_, 2)) continue;
      for (std::size_t i = 0; i < width_; ++i) typed_[i] = typed_[i] || is_typed(record.cell(i));
      rows_are_marked_ |= record.cells.size() == width_ && is_marked_as_note(record.cell(0));
    }
  }

  /// A row that was cut short must stay an error, so a note needs some sign of being one.
  Verdict judge(const Record& line, bool follows_gap) const {
    const std::string_view first = line.cell(0);
    if (is_rule(line) && line.cells.size() != width_) return Verdict::note;
    std::int64_t letters = 0;
    for (const Cell& cell : line.cells)
      letters += std::ranges::count_if(cell.text, [](unsigned char c) { return std::isalpha(c) != 0 || c > 127; });
    if (letters < 2 || is_typed(first) || is_missing(first) || is_placeholder(first) ||
        std::ranges::count(options_.missing, first) > 0)
      return Verdict::row;
    bool has_values = false;
    for (std::size_t i = 0; i < width_; ++i) has_values |= typed_[i] && is_typed(line.cell(i));
    const bool is_ragged = line.cells.size() != width_;
    const bool is_alone = line.filled_cells() == 1 && width_ > 1;
    const bool is_marked = !rows_are_marked_ && is_marked_as_note(first);
    if (!is_ragged && !is_alone && !(typed_[0] && (is_marked || !has_values))) return Verdict::row;
    const bool is_prose = first.find(' ') != std::string_view::npos;
    const bool is_note = is_marked || (typed_[0] && (is_alone || (is_ragged && is_prose && !has_values))) ||
                         (follows_gap && (is_ragged || (is_alone && is_prose)));
    return is_note ? Verdict::note : Verdict::maybe_note;
  }

 private:
  const ReadOptions& options_;
  std::size_t width_;
  std::vector<bool> typed_;
  bool rows_are_marked_ = false;
};

/// Removes the last line of `text`, and returns it without its line end.
std::string_view take_last_line(std::string_view& text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  if (text.ends_with('\r')) text.remove_suffix(1);
  const std::string_view line = text.substr(text.find_last_of("\r\n") + 1);
  text.remove_suffix(line.size());
  return line;
}

/// Like `take_last_line`, but takes all the lines of a record whose quoted cell spans several.
std::string_view take_last_record(std::string_view& text, const char* earliest) {
  std::string_view record = take_last_line(text);
  auto quotes = std::ranges::count(record, '"');
  for (int line = 0; quotes % 2 != 0 && line < most_note_lines && text.data() + text.size() > earliest; ++line) {
    const std::string_view above = take_last_line(text);
    quotes += std::ranges::count(above, '"');
    record = {above.data(), record.data() + record.size()};
  }
  return record;
}

}  // namespace

std::string_view without_notes(const std::string& file, std::string_view text, const std::vector<Record>& records,
                               char delimiter, const ReadOptions& options) {
  if (records.size() < 3) return text;
  const NoteFinder finder(records, options);
  const auto is_blank = [&](std::string_view line) { return !RecordReader(file, line, delimiter).find_record(); };
  std::string_view table = text, rest = text, first_note;
  // The first two records stay, and so does at least half of a short table.
  const char* earliest = records[std::max<std::size_t>(std::min<std::size_t>(records.size() / 2, 10), 2)].from.data();
  int lines = 0, notes = 0;
  while (lines < most_note_lines && rest.data() + rest.size() > earliest) {
    const std::string_view line = take_last_record(rest, earliest);
    if (is_blank(line)) continue;
    if (std::ranges::count(line, '"') % 2 != 0 || std::ssize(line) > max_cell_bytes) break;
    std::string_view above = rest;
    const bool follows_gap = is_blank(take_last_line(above));
    Record record;
    try {
      RecordReader reader(file, line, delimiter);
      record.cells = reader.read();
      // The quotes only marked inches or the like, so these lines are several records.
      if (!reader.rest().empty()) break;
    } catch (const InputError&) {
      // The error comes again, with its line, when the row is read.
      break;
    }
    const auto verdict = finder.judge(record, follows_gap);
    if (verdict == NoteFinder::Verdict::row) break;
    ++lines;
    if (verdict != NoteFinder::Verdict::note) continue;
    for (table = above = rest; !above.empty() && is_blank(take_last_line(above));) table = above;
    first_note = line;
    notes = lines;
  }
  if (notes > 0) {
    notice(fmt::format("{}: Skipped {} of notes under the table, from {}.", file, counted(notes, "line"),
                       in_quotes(trim(first_note))));
  }
  return table;
}

}  // namespace lamina::tables
