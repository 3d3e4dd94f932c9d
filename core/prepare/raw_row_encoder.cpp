#include "prepare/raw_row_encoder.h"

#include <fmt/core.h>

#include <limits>

#include "prepare/data_kind.h"
#include "prepare/feature_encoding.h"
#include "prepare/target_statistics.h"
#include "table/cells.h"
#include "table/text.h"

namespace lamina {

using namespace tables;

RawRowEncoder::RawRowEncoder(const Preprocessing& preprocessing)
    : features_(preprocessing.features), statistics_(preprocessing.statistics.get()), rules_(preprocessing.reading) {
  if (const char* reason = preprocessing.kind->needs_all_rows())
    throw InputError(fmt::format("This model cannot predict from one row. {}", reason));
  for (const Feature& feature : features_) {
    columns_.push_back(preprocessing.columns[feature.column]);
    categories_.emplace_back(feature.categories);
    width_ += feature.width();
  }
  if (statistics_ != nullptr) width_ += statistics_->width();
}

void RawRowEncoder::refuse(std::size_t column, const RawCell& cell, const char* cause) const {
  throw InputError(fmt::format("Column {} holds {}, {}.", in_quotes(columns_[column]),
                               cell.text != nullptr ? in_quotes(cell.text) : number_text(cell.number), cause));
}

double RawRowEncoder::number_of(std::size_t column, const RawCell& cell) const {
  const ColumnType type = features_[column].type;
  double number = cell.number;
  if (cell.text != nullptr) {
    const std::string_view word = trim(cell.text);
    if (rules_.means_missing(word) || is_placeholder(word) ||
        rules_.means_missing(parse_number(word, '.').value_or(NAN)))
      return NAN;
    const bool day_first = rules_.day_first.value_or(true);
    const std::optional<double> value = parse_as(type, word, '.', day_first);
    const std::optional<double> other = type == ColumnType::date ? parse_date(word, !day_first) : std::nullopt;
    if (value && other && value != other && !rules_.day_first)
      refuse(column, cell,
             "and the model does not know whether the day or the month comes first. Write it as 2024-01-31");
    if (!value && !other)
      refuse(column, cell,
             type == ColumnType::date      ? "which is not a date"
             : type == ColumnType::boolean ? "which is not true or false"
                                           : "which is not a number");
    number = value.value_or(other.value_or(NAN));
  } else if (std::isnan(number) || (type != ColumnType::date && rules_.means_missing(number))) {
    return NAN;
  }
  if (std::abs(number) > std::numeric_limits<float>::max()) refuse(column, cell, "which is too large to compute with");
  if (type == ColumnType::boolean && number != 0 && number != 1) refuse(column, cell, "which is not true or false");
  return number;
}

std::optional<std::int32_t> RawRowEncoder::place_of(std::size_t column, const RawCell& cell) const {
  const CategoryIndex& index = categories_[column];
  if (cell.text == nullptr) {
    if (std::isnan(cell.number) || rules_.means_missing(cell.number)) return std::nullopt;
    return index.find(number_text(cell.number));
  }
  const std::string_view word = trim(cell.text);
  if (rules_.means_missing(word) || rules_.means_missing(parse_number(word, '.').value_or(NAN))) return std::nullopt;
  const std::int32_t place = index.find(word);
  const auto is_plain = [](unsigned char letter) { return letter < 0x80 && letter != '\r'; };
  return place >= 0 || std::ranges::all_of(word, is_plain) ? place : index.find(plain_spaces(clean_text(word)));
}

template <class T> void RawRowEncoder::write(std::span<const RawCell> row, T* inputs) const {
  if (row.size() != features_.size()) {
    throw InputError(fmt::format("The row has {}, but the model takes {}: {}.", counted(std::ssize(row), "cell"),
                                 features_.size(), some_of(columns_, 30)));
  }
  for (std::size_t i = 0; i < row.size(); ++i) {
    const Feature& feature = features_[i];
    if (feature.type == ColumnType::category) {
      const std::optional<std::int32_t> place = place_of(i, row[i]);
      encode_category(feature, place.value_or(-1), !place, inputs);
    } else {
      double number = number_of(i, row[i]);
      encode_numbers(feature, {&number, 1}, inputs, 0);
    }
    inputs += feature.width();
  }
  if (statistics_ != nullptr) statistics_->complete(inputs - statistics_->first_input);
}

template void RawRowEncoder::write(std::span<const RawCell>, float*) const;
template void RawRowEncoder::write(std::span<const RawCell>, double*) const;

}  // namespace lamina
