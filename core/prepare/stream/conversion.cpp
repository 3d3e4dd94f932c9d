#include "prepare/stream/conversion.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/silence.h"
#include "table/cells.h"
#include "table/files/open.h"
#include "table/limits.h"
#include "table/text.h"

namespace lamina::tables {
namespace {

bool is_among(const std::vector<Value>& named, const Table& table, int column) {
  return std::ranges::any_of(named, [&](const Value& name) { return find_column(table, name) == column; });
}

/// The first row that says true or false, which a number would turn into 1 or 0.
std::optional<std::int64_t> first_boolean(const Column& column) {
  if (!column.words) return std::nullopt;
  const auto& [distinct, codes] = *column.words;
  const auto word =
      std::ranges::find_if(distinct, [](const std::string& x) { return parse_boolean(trim(x)).has_value(); });
  if (word == distinct.end()) return std::nullopt;
  return std::ranges::find(codes, word - distinct.begin()) - codes.begin();
}

template <class T>
void write_matrix(int matrix, const ConvertedTable& table, const Table& piece, const std::vector<Column>& numbers,
                  const Conversion::Sink& sink) {
  const std::int64_t width = table.widths[matrix];
  std::vector<T> cells(piece.rows * width, T(NAN));
  for (std::int64_t row = 0; row < piece.rows && matrix == double_matrix; ++row)
    cells[row * width] = static_cast<T>(piece.lines.empty() ? 0 : piece.lines[row]);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (table.columns[i].matrix != matrix || !numbers[i].numbers) continue;
    T* first = cells.data() + table.columns[i].place;
    numbers[i].for_each(piece.rows,
                        [&](std::int64_t row, double value) { first[row * width] = static_cast<T>(value); });
  }
  sink(matrix, {reinterpret_cast<const char*>(cells.data()), cells.size() * sizeof(T)});
}

}  // namespace

Conversion::Conversion(std::vector<Value> paths, ReadOptions options, Value reading, std::int64_t dictionary_bytes)
    : paths_(std::move(paths)),
      options_(std::move(options)),
      reading_(std::move(reading)),
      rules_(reading_),
      dictionary_bytes_(dictionary_bytes) {}

std::optional<ConvertedTable> Conversion::run(const Sink& sink) {
  converted_ = {};
  progress_.clear();
  rows_ = 0;
  ReadOptions options = options_;
  options.all_exact = true;
  for (const auto& [column, correction] : corrections_) options.text_columns.emplace_back(column);
  for (const auto& [column, keeps] : keeps_words_) {
    if (keeps) options.text_columns.emplace_back(column);
  }
  for (const Value& path : paths_) {
    const std::unique_ptr<TableReader> reader = open_path(path, options);
    converted_.rows.push_back(0);
    do {
      const Table piece = reader->read({.bytes = batch_bytes});
      const Silence silence;
      if (progress_.empty()) choose_kinds(piece, *reader, options);
      require_same_columns(piece);
      std::vector<Column> numbers(piece.columns.size());
      bool kinds_stand = true;
      for (int i = 0; i < std::ssize(numbers); ++i) kinds_stand &= convert(piece, i, numbers[i]);
      rows_ += piece.rows;
      if (!kinds_stand || !limit_dictionaries()) return std::nullopt;
      write(piece, numbers, sink);
      converted_.rows.back() += piece.rows;
    } while (!reader->is_done());
  }
  for (std::size_t i = 0; i < progress_.size(); ++i) {
    if (!converted_.day_first) converted_.day_first = progress_[i].date_order.shown();
    if (progress_[i].type != ColumnType::category || !converted_.columns[i].failure.empty()) continue;
    converted_.columns[i].dictionary = std::make_shared<const Dictionary>(std::move(progress_[i].dictionary));
  }
  progress_.clear();
  return std::move(converted_);
}

ColumnType Conversion::kind_of(const Table& piece, int column, const ReadOptions& options) const {
  if (const auto found = corrections_.find(column); found != corrections_.end()) return found->second.type;
  if (keeps_words(column)) return ColumnType::category;
  require_usable(piece, column);
  if (!piece.columns[column].words) return piece.columns[column].holds_days ? ColumnType::date : ColumnType::number;
  const bool may_be_labels = is_among(options.exact_columns, piece, column) && !rules_.label_map.empty();
  if (may_be_labels || is_among(options.text_columns, piece, column)) return ColumnType::category;
  const ColumnType type = infer_type(piece, column, rules_);
  return type == ColumnType::boolean ? ColumnType::category : type;
}

bool Conversion::keeps_words(int column) const { return keeps_words_.contains(column) && keeps_words_.at(column); }

bool Conversion::needs_words(const Table& piece, int column) const {
  const Column& cells = piece.columns[column];
  const bool may_be_labels = cells.words && is_among(options_.label_columns, piece, column);
  const auto is_label = [&](const std::string& word) {
    if (may_be_labels && is_long_integer(word)) return true;
    return !rules_.means_missing(word) && (is_zero_padded(word) || !parse_number(word, cells.decimal));
  };
  return first_boolean(cells) || (cells.words && is_among(options_.exact_columns, piece, column) &&
                                  std::ranges::any_of(cells.words->distinct, is_label));
}

void Conversion::choose_kinds(const Table& piece, TableReader& reader, ReadOptions& options) {
  converted_.has_header = options.expects_header = piece.has_header;
  converted_.is_array = piece.is_array;
  if (piece.has_header) options.known_names = piece.names();
  progress_.resize(piece.columns.size());
  for (int i = 0; i < std::ssize(piece.columns); ++i) {
    const Column& cells = piece.columns[i];
    StoredColumn column{.name = cells.name,
                        .decimal = cells.decimal,
                        .is_categorical = cells.is_categorical,
                        .has_literal_text = cells.has_literal_text,
                        .has_padded_numbers = cells.has_padded_numbers};
    ColumnType& type = progress_[i].type;
    try {
      type = kind_of(piece, i, options);
    } catch (const InputError& error) {
      column.failure = error.what();
    }
    const bool is_exact = options_.all_exact || is_among(options.exact_columns, piece, i);
    const bool is_float = type == ColumnType::category
                              ? !is_exact
                              : !is_exact && !cells.words && (cells.numbers.holds_floats() || reader.suits_float(i));
    column.matrix = is_float ? float_matrix : double_matrix;
    column.place = static_cast<int>(converted_.widths[column.matrix]++);
    column.holds_days = type == ColumnType::date;
    converted_.columns.push_back(std::move(column));
    if (type != ColumnType::category) continue;
    reader.keep_as_text(i);
    options.text_columns.emplace_back(i);
  }
}

void Conversion::require_same_columns(const Table& piece) const {
  const auto same_name = [](const Column& ours, const StoredColumn& theirs) { return ours.name == theirs.name; };
  if (piece.has_header == converted_.has_header && std::ranges::equal(piece.columns, converted_.columns, same_name))
    return;
  std::vector<std::string> names(converted_.columns.size());
  std::ranges::transform(converted_.columns, names.begin(), &StoredColumn::name);
  throw InputError({piece.file, piece.lines.empty() ? 0 : piece.lines.front()},
                   fmt::format("From here on the columns are {}, but {} starts with {}.", some_of(piece.names(), 30),
                               paths_.front().text(), some_of(names, 30)));
}

bool Conversion::convert(const Table& piece, int column, Column& numbers) {
  Progress& progress = progress_[column];
  std::string& failure = converted_.columns[column].failure;
  try {
    require_usable(piece, column);
  } catch (const InputError& error) {
    failure = error.what();
  }
  if (progress.type == ColumnType::number && !keeps_words_.contains(column) && needs_words(piece, column)) {
    keeps_words_[column] = true;
    return false;
  }
  // A dictionary has one decimal mark for all shards.
  if (keeps_words(column) && piece.columns[column].decimal != converted_.columns[column].decimal) {
    keeps_words_[column] = false;
    return false;
  }
  if (!failure.empty()) {
    const auto shown = progress.type == ColumnType::date ? shows_day_first(piece.columns[column]) : std::nullopt;
    return !shown || !late_day_first_.emplace(column, *shown).second;
  }
  if (progress.type == ColumnType::category) {
    numbers = look_up(piece, column);
    return true;
  }
  try {
    if (const auto row = progress.type == ColumnType::number ? first_boolean(piece.columns[column]) : std::nullopt)
      throw InputError(piece.place(*row, column) + " holds true or false among numbers. Mend the cell.");
    CellRules rules = rules_;
    if (!rules.day_first) rules.day_first = converted_.day_first;
    if (late_day_first_.contains(column)) rules.day_first = late_day_first_.at(column);
    if (progress.type == ColumnType::date) progress.date_order.follow(piece, column, rules);
    if (!converted_.day_first) converted_.day_first = progress.date_order.shown();
    numbers = interpret(piece, column, progress.type, rules);
    numbers.for_each(piece.rows, [&](std::int64_t, double value) { progress.has_values |= !std::isnan(value); });
    return true;
  } catch (const InputError& error) {
    failure = error.what();
  }
  // A piece that is mostly words shows a column of categories. Stray words are a failure, as they are in memory.
  try {
    const ColumnType type = infer_type(piece, column, rules_);
    const bool is_other = type != progress.type && type != ColumnType::number && !corrections_.contains(column);
    if (!is_other || (progress.has_values && type == ColumnType::date)) return true;
    corrections_.emplace(
        column, Correction{type == ColumnType::date ? type : ColumnType::category, progress.has_values ? failure : ""});
    return false;
  } catch (const InputError&) {
    return true;
  }
}

Column Conversion::look_up(const Table& piece, int column) {
  Progress& progress = progress_[column];
  const Column& cells = piece.columns[column];
  const Words words = cells.words ? *cells.words : words_from_numbers(cells, piece.rows);
  std::vector<std::int32_t> known(words.distinct.size(), -1);
  std::vector<double> codes(piece.rows);
  for (std::int64_t row = 0; row < piece.rows; ++row) {
    std::int32_t& code = known[words.codes[row]];
    if (code < 0) {
      const std::string& word = words.distinct[words.codes[row]];
      const auto [entry, is_new] = progress.codes.try_emplace(word, static_cast<std::int32_t>(progress.codes.size()));
      code = entry->second;
      if (is_new) {
        progress.dictionary.words.push_back(word);
        progress.dictionary.first_rows.push_back(rows_ + row);
        progress.dictionary_bytes += dictionary_entry_bytes + 3 * std::ssize(word);
      }
    }
    codes[row] = code;
  }
  return {cells.name, std::make_shared<const Numbers>(std::move(codes))};
}

bool Conversion::limit_dictionaries() {
  for (auto& [column, keeps] : keeps_words_) {
    if (!keeps || std::ssize(progress_[column].codes) <= max_classes) continue;
    keeps = false;
    return false;
  }
  for (;;) {
    std::int64_t total = 0;
    for (const Progress& progress : progress_) total += progress.dictionary_bytes;
    const auto largest = std::ranges::max_element(progress_, {}, &Progress::dictionary_bytes);
    const auto distinct = std::ssize(largest->codes);
    // A float holds every place below this.
    constexpr std::int64_t most_words = 1 << 23;
    if (total <= std::min(dictionary_bytes_, most_words * dictionary_entry_bytes)) return true;
    const int index = static_cast<int>(largest - progress_.begin());
    if (keeps_words(index)) {
      keeps_words_[index] = false;
      return false;
    }
    StoredColumn& column = converted_.columns[index];
    if (corrections_.contains(index)) column.failure = corrections_.at(index).failure;
    column.rarely_repeats = column.failure.empty() && 2 * distinct > rows_;
    if (column.failure.empty()) {
      column.failure = fmt::format(
          "{}: Column {} has {} different values in its first {}, which is more than the memory budget has room for. "
          "Raise data.memory, or list the column in data.ignore.",
          paths_.front().text(), in_quotes(column.name), distinct, counted(rows_, "row"));
    }
    *largest = {.type = ColumnType::category};
    converted_.has_overflowed = true;
  }
}

void Conversion::write(const Table& piece, const std::vector<Column>& numbers, const Sink& sink) const {
  write_matrix<float>(float_matrix, converted_, piece, numbers, sink);
  write_matrix<double>(double_matrix, converted_, piece, numbers, sink);
}

}  // namespace lamina::tables
