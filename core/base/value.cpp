#include "base/value.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace lamina {

Value::Value() = default;
Value::Value(bool flag) : kind_(Kind::boolean), integer_(flag ? 1 : 0) {}
Value::Value(int number) : kind_(Kind::integer), integer_(number) {}
Value::Value(std::int64_t number) : kind_(Kind::integer), integer_(number) {}
Value::Value(double number) : kind_(Kind::real), real_(number) {}
Value::Value(const char* text) : kind_(Kind::text), text_(text) {}
Value::Value(std::string text) : kind_(Kind::text), text_(std::move(text)) {}

Value Value::list() { return list({}); }

Value Value::list(std::vector<Value> items) {
  Value value;
  value.kind_ = Kind::list;
  value.items_ = std::move(items);
  return value;
}

Value Value::map() { return map({}); }

Value Value::map(std::vector<Entry> entries) {
  Value value;
  value.kind_ = Kind::map;
  value.entries_ = std::move(entries);
  return value;
}

void Value::expect(bool holds, const char* wanted) const {
  if (!holds) throw InputError(location, fmt::format("Expected {}, but found {}.", wanted, describe()));
}

bool Value::boolean() const {
  expect(kind_ == Kind::boolean, "true or false");
  return integer_ != 0;
}

std::int64_t Value::integer() const {
  if (kind_ == Kind::integer) return integer_;
  // 1e6 is a whole number too, as long as a double holds it exactly.
  expect(kind_ == Kind::real && real_ == std::floor(real_) && std::abs(real_) <= 0x1p53, "a whole number");
  return static_cast<std::int64_t>(real_);
}

double Value::number() const {
  expect(is_number(), "a number");
  return kind_ == Kind::integer ? static_cast<double>(integer_) : real_;
}

const std::string& Value::text() const {
  expect(is_text(), "text");
  return text_;
}

const std::vector<Value>& Value::items() const {
  expect(is_list(), "a list");
  return items_;
}

std::vector<Value>& Value::items() {
  expect(is_list(), "a list");
  return items_;
}

void Value::push_back(Value item) { items().push_back(std::move(item)); }

std::vector<Value> Value::as_list() const {
  if (is_null()) return {};
  return is_list() ? items_ : std::vector<Value>(1, *this);
}

const std::vector<Value::Entry>& Value::entries() const {
  expect(is_map(), "a map of keys and values");
  return entries_;
}

const Value* Value::find(std::string_view key) const {
  for (const Entry& entry : entries()) {
    if (entry.key == key) return &entry.value;
  }
  return nullptr;
}

Value* Value::find(std::string_view key) { return const_cast<Value*>(std::as_const(*this).find(key)); }

const Value& Value::at(std::string_view key) const {
  const Value* value = find(key);
  if (value == nullptr) throw InputError(location, fmt::format("The key '{}' is missing.", key));
  return *value;
}

Value& Value::set(std::string key, Value value) {
  if (Value* stored = find(key)) return *stored = std::move(value);
  Location place = value.location;
  entries_.push_back({std::move(key), std::move(value), std::move(place)});
  return entries_.back().value;
}

void Value::erase(std::string_view key) {
  expect(is_map(), "a map of keys and values");
  std::erase_if(entries_, [&](const Entry& entry) { return entry.key == key; });
}

std::string Value::describe() const {
  constexpr std::size_t longest = 60;
  switch (kind_) {
    case Kind::boolean:
      return integer_ != 0 ? "true" : "false";
    case Kind::integer:
      return fmt::format("the number {}", integer_);
    case Kind::real:
      return fmt::format("the number {}", real_);
    case Kind::text:
      return fmt::format("the text '{:.{}}{}'", text_, longest, text_.size() > longest ? "..." : "");
    case Kind::list:
      return "a list";
    case Kind::map:
      return "a map";
    default:
      return "nothing";
  }
}

bool Value::operator==(const Value& other) const {
  if (kind_ != other.kind_) return is_number() && other.is_number() && number() == other.number();
  if (is_map()) {
    return entries_.size() == other.entries_.size() && std::ranges::all_of(entries_, [&](const Entry& entry) {
             const Value* twin = other.find(entry.key);
             return twin != nullptr && *twin == entry.value;
           });
  }
  return integer_ == other.integer_ && real_ == other.real_ && text_ == other.text_ && items_ == other.items_;
}

}  // namespace lamina
