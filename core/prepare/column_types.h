#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "prepare/preprocessing.h"
#include "table/table.h"

namespace lamina::tables {

/// The settings that change what cells mean: further missing values, the order of dates, and renamed labels.
struct CellRules {
  std::vector<std::string> missing_words;
  std::vector<double> missing_numbers;
  /// Used where a column's own dates do not show whether the day or the month comes first.
  std::optional<bool> day_first;
  std::map<std::string, std::string> label_map;
  /// The training file's categories for the column. One such as `1.10` keeps its spelling, even among only numbers.
  std::span<const std::string> known_words;

  /// From the keys `missing`, `date_order` and `label_map`, where `section` has them.
  explicit CellRules(const Value& section);

  /// With these as `known_words`.
  CellRules knowing(std::span<const std::string> words) const;

  bool means_missing(std::string_view word) const;
  bool means_missing(double number) const;
};

/// One cell of text as a number, a boolean or a date. Nothing if it is not of that type.
std::optional<double> parse_as(ColumnType type, std::string_view word, char decimal, bool day_first);

/// Refuses numbers or dates with a few stray words among them, and warns of other mixtures.
ColumnType infer_type(const Table& table, int column, const CellRules& rules);

/// Numbers, booleans and dates become numbers, with NaN where they are missing; a cell that is none is an error.
/// Categories become words in their order, by value if all are numbers and otherwise by bytes.
Column interpret(const Table& table, int column, ColumnType type, const CellRules& rules);

/// As categories, after `label_map`.
Column interpret_labels(const Table& table, int column, const CellRules& rules);

/// Whether the day comes first, if the column has a date that shows it, such as 31/01/2024.
std::optional<bool> shows_day_first(const Column& column);

/// Keeps the order of day and month the same through the pieces of one column of dates.
class DateOrder {
 public:
  /// Sets `rules.day_first` to what the column has shown so far. Refuses a piece that contradicts those before it.
  void follow(const Table& piece, int column, CellRules& rules);
  std::optional<bool> shown() const { return shown_; }

 private:
  std::optional<bool> shown_;
  /// How the earlier pieces were read.
  std::optional<bool> taken_;
};

/// Each number as its shortest text.
Words words_from_numbers(const Column& column, std::int64_t rows);

/// A label without its letter case and final dots, to find those that were probably meant to be one.
std::string loose_label(const std::string& label);

/// Warns of the first two categories of an interpreted column that have one `loose_label`.
void warn_of_like_words(const Table& table, int column, const char* advice);

/// Whether an interpreted column has no value in this row.
bool is_missing_at(const Column& column, std::int64_t row);

/// Finds words among a model's categories. Two spellings of one number or boolean match.
class CategoryIndex {
 public:
  explicit CategoryIndex(const std::vector<std::string>& known);

  /// The word's place, or -1.
  std::int32_t find(std::string_view word) const;

 private:
  WordCodes places_;
};

/// Each word's place in `known`, as CategoryIndex finds it.
std::vector<std::int32_t> places_among(const std::vector<std::string>& words, const std::vector<std::string>& known);

}  // namespace lamina::tables
