#include "prepare/stream/row_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "table/text.h"

namespace lamina::tables {
namespace {

/// A table with a row for each distinct cell of a column, which errors place at the first row that holds it.
Table table_of_entries(const StoredTable& stored, int column, Column cells, Rows first_rows) {
  Table table{.file = stored.name, .rows = std::ssize(first_rows), .has_header = stored.has_header};
  table.columns.resize(column + 1);
  cells.name = stored.columns[column].name;
  cells.decimal = stored.columns[column].decimal;
  cells.has_literal_text = stored.columns[column].has_literal_text;
  table.columns[column] = std::move(cells);
  table.origin = [&stored, rows = std::move(first_rows)](std::int64_t row) { return stored.origin(rows.at(row)); };
  return table;
}

Table table_of_words(const StoredTable& stored, int column) {
  const Dictionary& dictionary = *stored.columns[column].dictionary;
  Words words{dictionary.words, std::vector<std::int32_t>(dictionary.words.size())};
  std::iota(words.codes.begin(), words.codes.end(), 0);
  return table_of_entries(stored, column, {.name = "", .words = std::make_shared<const Words>(std::move(words))},
                          dictionary.first_rows);
}

Table table_of_values(const StoredTable& stored, Meaning& meaning, const Distinct& distinct) {
  Rows first_rows;
  for (const auto& [value, row] : distinct) {
    meaning.values.push_back(value);
    first_rows.push_back(row);
  }
  return table_of_entries(stored, meaning.column, {"", std::make_shared<const Numbers>(meaning.values)},
                          std::move(first_rows));
}

std::vector<int> columns_of(const InterpretedTable& table, const std::vector<int>& only) {
  std::vector<int> columns(table.meanings.size(), -1);
  for (const int i : only) columns[i] = table.meanings[i].column;
  if (only.empty()) std::ranges::transform(table.meanings, columns.begin(), &Meaning::column);
  return columns;
}

}  // namespace

Rows rows_of(RowRange range) {
  Rows rows(range.count);
  std::iota(rows.begin(), rows.end(), range.first);
  return rows;
}

std::vector<Distinct> find_distinct(const StoredTable& stored, const std::vector<int>& columns, const CellRules& rules,
                                    std::size_t most) {
  std::vector<Distinct> found(columns.size());
  CellReader reader(stored, columns, &rules);
  const auto has_room = [&](const Distinct& distinct) { return distinct.size() <= most; };
  for (std::int64_t first = 0; first < stored.rows && std::ranges::any_of(found, has_room);) {
    const Table& piece = reader.read(rows_of({first, std::min(reader.rows_at_once(), stored.rows - first)}));
    for (std::size_t i = 0; i < columns.size(); ++i) {
      piece.columns[i].for_each(piece.rows, [&](std::int64_t row, double value) {
        if (!std::isnan(value) && has_room(found[i])) found[i].try_emplace(value, first + row);
      });
    }
    first += piece.rows;
  }
  return found;
}

InterpretedTable::InterpretedTable(std::shared_ptr<const StoredTable> table, std::vector<Meaning> wanted,
                                   const Value& reading, const Streaming& streaming, std::map<int, Distinct> known)
    : stored(std::move(table)), meanings(std::move(wanted)), rules(reading) {
  std::vector<int> unknown;
  for (const Meaning& meaning : meanings) {
    if (meaning.column < 0) continue;
    const StoredColumn& column = stored->columns[meaning.column];
    if (!column.failure.empty()) throw InputError(column.failure);
    if (column.holds_days && meaning.type != ColumnType::date) {
      throw InputError({stored->name},
                       fmt::format("Column {} holds dates, where a {} is needed.{}", in_quotes(column.name),
                                   type_name(meaning.type), meaning.is_label ? " List it in data.categorical." : ""));
    }
    if (meaning.type == ColumnType::category && !column.dictionary && !known.contains(meaning.column))
      unknown.push_back(meaning.column);
  }
  const std::size_t most = streaming.dictionary_bytes() / dictionary_entry_bytes;
  std::vector<Distinct> found = find_distinct(*stored, unknown, rules, most);
  for (std::size_t i = 0; i < unknown.size(); ++i) {
    if (found[i].size() > most) {
      throw InputError({stored->name}, fmt::format("Column {} has more than {} different values, which is all that the "
                                                   "memory budget has room for. Raise data.memory.",
                                                   in_quotes(stored->columns[unknown[i]].name), most));
    }
    known[unknown[i]] = std::move(found[i]);
  }
  for (Meaning& meaning : meanings) {
    const int column = meaning.column;
    const bool has_words = column >= 0 && stored->columns[column].dictionary;
    if (column < 0 || (!has_words && meaning.type != ColumnType::category)) continue;
    const Table entries =
        has_words ? table_of_words(*stored, column) : table_of_values(*stored, meaning, known[column]);
    const CellRules own = meaning.known ? rules.knowing(meaning.known->distinct) : rules;
    meaning.entries =
        meaning.is_label ? interpret_labels(entries, column, own) : interpret(entries, column, meaning.type, own);
  }
}

RowReader::RowReader(const InterpretedTable& table, Text text, const std::vector<int>& only)
    : source_(table), cells_(*table.stored, columns_of(table, only), &table.rules), table_(cells_.read({})) {
  for (int i = 0; i < std::ssize(table_.columns); ++i) {
    const Column& entries = table.meanings[i].entries;
    if (!table_.columns[i].numbers || (!entries.words && !entries.numbers)) continue;
    Translation& translation = translations_.emplace_back(Translation{i, nullptr, nullptr});
    if (entries.words) {
      translation.words = std::make_shared<Words>();
      if (text == Text::with) translation.words->distinct = entries.words->distinct;
    } else {
      translation.numbers = std::make_shared<Numbers>(std::vector<double>());
    }
    table_.columns[i] = {.name = entries.name, .numbers = translation.numbers, .words = translation.words};
  }
}

const Table& RowReader::read(std::span<const std::int64_t> rows) {
  const Table& cells = cells_.read(rows);
  table_.rows = cells.rows;
  for (const auto& [column, words, numbers] : translations_) {
    const Meaning& meaning = source_.meanings[column];
    const bool has_dictionary = source_.stored->columns[meaning.column].dictionary != nullptr;
    const auto entry_of = [&](double cell) -> std::size_t {
      if (has_dictionary) return static_cast<std::size_t>(cell);
      return std::ranges::lower_bound(meaning.values, cell) - meaning.values.begin();
    };
    if (words) {
      std::vector<std::int32_t>& codes = words->codes;
      codes.resize(rows.size());
      cells.columns[column].for_each(cells.rows, [&](std::int64_t row, double cell) {
        codes[row] = std::isnan(cell) ? -1 : meaning.entries.words->codes.at(entry_of(cell));
      });
    } else {
      auto& values = std::get<std::vector<double>>(*numbers);
      const auto& entries = std::get<std::vector<double>>(*meaning.entries.numbers.owned());
      values.resize(rows.size());
      cells.columns[column].for_each(cells.rows,
                                     [&](std::int64_t row, double cell) { values[row] = entries.at(entry_of(cell)); });
    }
  }
  return table_;
}

}  // namespace lamina::tables
