#include "prepare/stream/survey.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/checksum.h"
#include "prepare/align.h"
#include "prepare/encode.h"
#include "prepare/part_store.h"
#include "table/cells.h"

namespace lamina::tables {
namespace {

constexpr std::int64_t sampled_cells = 1 << 21;
constexpr std::int64_t least_sampled_rows = 32, most_sampled_rows = 100'000;
/// The rows are summed in this many parts whatever the threads, so that the sums do not depend on those.
constexpr std::int64_t summed_parts = 16;
constexpr std::size_t most_stray_words = 32;

/// Calls `visit(piece, all)` for some of a list's rows, a few at a time. `all` are the piece's own row numbers.
template <class Visit> void for_each_piece(RowReader& reader, const RowList& list, RowRange places, Visit visit) {
  Rows rows;
  for_each_range(places.count, reader.rows_at_once(), [&](RowRange range) {
    rows.clear();
    list.append_to(rows, {places.first + range.first, range.count});
    visit(reader.read(rows), rows_of({0, range.count}));
  });
}

void add_column(Summary& sum, std::uint32_t& checksum, const InterpretedTable& table, const Table& piece,
                const Rows& rows, int index) {
  const Column& column = piece.columns[index];
  if (column.words) {
    sum.counts.resize(column.words->distinct.size());
    for (const std::int32_t code : column.words->codes) sum.add_category(code);
    return add_to_checksum(checksum, column.words->codes);
  }
  std::vector<double> values(piece.rows);
  column.gather(rows, values.data());
  add_to_checksum(checksum, values);
  const auto missing = static_cast<std::int64_t>(std::erase_if(values, [](double x) { return std::isnan(x); }));
  const Summary own = Summary::of(values, missing);
  const ColumnType type = table.meanings[index].type;
  // `interpret` is called only so that it refuses a bad cell, with the message that a table in memory would give.
  if (type == ColumnType::boolean || std::max(-own.low, own.high) > std::numeric_limits<float>::max())
    interpret(piece, index, type, table.rules);
  sum.merge(own);
}

/// Adds the first row of each of a few words that stand among numbers or dates, so that an error can name its line.
void add_rows_of_stray_words(const StoredColumn& column, Rows& rows) {
  const std::vector<std::string>& words = column.dictionary->words;
  const auto is_value = [](const std::string& word) { return is_typed(word) && !parse_boolean(word); };
  if (std::ranges::none_of(words, is_value)) return;
  for (std::size_t i = 0, found = 0; i < words.size() && found < most_stray_words; ++i) {
    if (is_value(words[i])) continue;
    rows.push_back(column.dictionary->first_rows[i]);
    ++found;
  }
}

}  // namespace

std::int64_t sample_rows(const StoredTable& stored) {
  return std::clamp(sampled_cells / std::ssize(stored.columns), least_sampled_rows, most_sampled_rows);
}

Table sample_of(const StoredTable& stored, Rows also) {
  Rows rows = std::move(also);
  for (const StoredColumn& column : stored.columns) {
    if (column.dictionary && std::ssize(rows) < sample_rows(stored)) add_rows_of_stray_words(column, rows);
  }
  for (const std::int64_t row : spread_picks(stored.rows, sample_rows(stored))) rows.push_back(row);
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  const Rows all = rows_of({0, std::ssize(stored.columns)});
  Table sample = CellReader(stored, {all.begin(), all.end()}, nullptr).read(rows);
  sample.sampled_rows = stored.rows;
  for (const std::int64_t i : all) {
    Column& column = sample.columns[i];
    if (!stored.columns[i].failure.empty()) {
      column = {column.name, std::make_shared<const Numbers>(std::vector<double>{NAN}), 0, 0};
    } else if (const auto& dictionary = stored.columns[i].dictionary) {
      Words words{dictionary->words, {}};
      column.for_each(sample.rows, [&](std::int64_t, double code) { words.codes.push_back(static_cast<int>(code)); });
      column = {.name = column.name,
                .words = std::make_shared<const Words>(std::move(words)),
                .decimal = column.decimal,
                .is_categorical = column.is_categorical,
                .has_literal_text = stored.columns[i].has_literal_text};
    }
    column.has_padded_numbers = stored.columns[i].has_padded_numbers;
  }
  return sample;
}

void Survey::merge(const Survey& other) {
  columns.resize(other.columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) columns[i].merge(other.columns[i]);
  add_to_checksum(checksum, std::span(&other.checksum, 1));
}

Survey survey_rows(const InterpretedTable& table, const RowList& rows, const Preprocessing& unfitted) {
  std::vector<Survey> parts(summed_parts, {std::vector<Summary>(table.meanings.size())});
  parallel_for_ordered(summed_parts, [&](std::int64_t index) {
    const std::int64_t first = rows.count() * index / summed_parts, end = rows.count() * (index + 1) / summed_parts;
    if (first == end) return;
    RowReader reader(table, RowReader::Text::with);
    Survey& survey = parts[index];
    // One for each column, so that the size of a piece does not matter.
    std::vector<std::uint32_t> checksums(table.meanings.size());
    for_each_piece(reader, rows, {first, end - first}, [&](const Table& piece, const Rows& all) {
      for (int i = 0; i < std::ssize(table.meanings); ++i) {
        if (table.meanings[i].column >= 0) add_column(survey.columns[i], checksums[i], table, piece, all, i);
      }
      check_targets(piece, all, unfitted);
    });
    add_to_checksum(survey.checksum, checksums);
  });
  Survey whole;
  for (const Survey& part : parts) whole.merge(part);
  for (const Meaning& meaning : table.meanings) {
    if (!meaning.entries.words) continue;
    for (const std::string& word : meaning.entries.words->distinct) add_to_checksum(whole.checksum, word + '\n');
  }
  if (const int column = unfitted.weight_column; column >= 0 && whole.columns[column].high == 0)
    refuse_zero_weights(table.stored->outline(), table.meanings[column].column);
  return whole;
}

void report_novelties(const InterpretedTable& table, const RowList& rows, const Preprocessing& fitted) {
  RowReader reader(table, RowReader::Text::with);
  Novelties novelties;
  for_each_piece(reader, rows, {0, rows.count()},
                 [&](const Table& piece, const Rows& all) { novelties.add(piece, all, fitted); });
  novelties.report();
}

}  // namespace lamina::tables
