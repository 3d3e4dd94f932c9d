#include "table/column_builder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "table/cells.h"
#include "table/text.h"

namespace lamina::tables {

std::string ColumnBuilder::spelling_of(double value, Holds kind) const {
  if (std::isnan(value)) return "";
  if (kind == Holds::days) return date_text(value);
  std::string text = number_text(value);
  std::ranges::replace(text, '.', decimal_);
  return text;
}

void ColumnBuilder::add_missing() { add(NAN, holds_); }
void ColumnBuilder::add_number(double number) { add(number, Holds::numbers); }
void ColumnBuilder::add_day(double days) { add(days, Holds::days); }

void ColumnBuilder::add_text(std::string_view text) {
  turn_into_words();
  add_word(text);
}

void ColumnBuilder::add(double value, Holds kind) {
  if (kind == holds_ && kind != Holds::words) return numbers_.push_back(value);
  add_text(spelling_of(value, kind));
}

void ColumnBuilder::add_word(std::string_view word) {
  auto found = codes_.find(word);
  if (found == codes_.end()) {
    found = codes_.emplace(word, static_cast<std::int32_t>(codes_.size())).first;
    words_.distinct.push_back(clean_text(word));
  }
  words_.codes.push_back(found->second);
}

void ColumnBuilder::turn_into_words() {
  if (holds_ == Holds::words) return;
  for (const double value : std::exchange(numbers_, {})) add_word(spelling_of(value, holds_));
  holds_ = Holds::words;
}

void ColumnBuilder::finish(Column& column) && {
  column.holds_days = holds_ == Holds::days;
  column.has_literal_text = true;
  column.decimal = decimal_;
  if (holds_ == Holds::words) {
    column.has_padded_numbers = std::ranges::any_of(words_.distinct, is_padded_code);
    column.words = std::make_shared<const Words>(std::move(words_));
  } else {
    column.numbers = std::make_shared<const Numbers>(std::move(numbers_));
  }
}

void mark_unusable(Column& column, std::string what) {
  column = {.name = column.name,
            .numbers = std::make_shared<const Numbers>(std::vector<double>{NAN}),
            .stride = 0,
            .unusable = std::move(what)};
}

}  // namespace lamina::tables
