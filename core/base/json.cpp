#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/value.h"

namespace lamina {
namespace {

using Json = nlohmann::ordered_json;

constexpr int max_depth = 128;

/// Null for a list or a map.
Json to_scalar(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::boolean:
      return value.boolean();
    case Value::Kind::integer:
      return value.integer();
    case Value::Kind::real:
      return value.number();
    case Value::Kind::text:
      return value.text();
    default:
      return nullptr;
  }
}

std::string dumped(const Json& scalar) { return scalar.dump(-1, ' ', false, Json::error_handler_t::replace); }

bool is_row_of_numbers(const Value& value) {
  return value.is_list() && std::ranges::all_of(value.items(), &Value::is_number);
}

/// With an `indent` below 0 the value takes one line. A row of a matrix always does, or the text is mostly blanks.
void append_json(std::string& text, const Value& value, int indent, int depth) {
  if (value.kind() == Value::Kind::packed) return append_json(text, value.unpacked(), -1, depth);
  if (!value.is_list() && !value.is_map()) {
    text += value.kind() == Value::Kind::integer ? std::to_string(value.integer()) : dumped(to_scalar(value));
    return;
  }
  const auto new_line = [&](int level) {
    if (indent >= 0) (text += '\n').append(static_cast<std::size_t>(indent) * level, ' ');
  };
  const std::size_t count = value.is_map() ? value.entries().size() : value.items().size();
  text += value.is_map() ? '{' : '[';
  for (std::size_t i = 0; i < count; ++i) {
    if (i > 0) text += ',';
    new_line(depth + 1);
    if (value.is_map()) text += dumped(value.entries()[i].key) + (indent < 0 ? ":" : ": ");
    const Value& item = value.is_map() ? value.entries()[i].value : value.items()[i];
    append_json(text, item, value.is_list() && is_row_of_numbers(item) ? -1 : indent, depth + 1);
  }
  if (count > 0) new_line(depth);
  text += value.is_map() ? '}' : ']';
}

/// Builds a Value from the parser's events, so that no second tree is made and the depth is bounded.
class ValueBuilder {
 public:
  explicit ValueBuilder(const std::string& source) : place_{source} {}

  bool null() { return add({}); }
  bool boolean(bool flag) { return add(flag); }
  bool number_integer(std::int64_t number) { return add(number); }
  bool number_unsigned(std::uint64_t number) {
    const bool fits = number <= static_cast<std::uint64_t>(std::numeric_limits<std::int64_t>::max());
    return fits ? add(static_cast<std::int64_t>(number)) : add(static_cast<double>(number));
  }
  bool number_float(double number, const std::string& /*spelling*/) { return add(number); }
  bool string(std::string& text) { return add(std::move(text)); }
  static bool binary(Json::binary_t& /*bytes*/) { return false; }
  bool key(std::string& name) {
    open_.back().push_back({std::move(name), {}, place_});
    return true;
  }
  bool start_object(std::size_t /*size*/) { return open(true); }
  bool start_array(std::size_t /*size*/) { return open(false); }
  bool end_object() { return add(Value::map(close())); }
  bool end_array() {
    Value list = Value::list();
    for (Value::Entry& entry : close()) list.push_back(std::move(entry.value));
    return add(std::move(list));
  }
  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) {
    throw InputError(place_, "The JSON is not valid at byte " + std::to_string(position) + ".");
  }

  Value result;

 private:
  bool open(bool is_map) {
    if (open_.size() == max_depth) {
      throw InputError(place_, "The JSON nests deeper than " + std::to_string(max_depth) + " levels.");
    }
    open_.emplace_back();
    is_map_.push_back(is_map);
    return true;
  }

  std::vector<Value::Entry> close() {
    std::vector<Value::Entry> entries = std::move(open_.back());
    open_.pop_back();
    is_map_.pop_back();
    return entries;
  }

  bool add(Value value) {
    value.location = place_;
    if (!open_.empty() && !is_map_.back()) open_.back().emplace_back();
    (open_.empty() ? result : open_.back().back().value) = std::move(value);
    return true;
  }

  Location place_;
  std::vector<std::vector<Value::Entry>> open_;
  std::vector<bool> is_map_;
};

}  // namespace

std::string to_json(const Value& value, int indent) {
  std::string text;
  append_json(text, value, indent, 0);
  return text;
}

Value Value::packed() const {
  Value value(to_json(*this));
  value.text_.shrink_to_fit();
  value.kind_ = Kind::packed;
  return value;
}

Value Value::unpacked() const { return kind_ == Kind::packed ? parse_json(text_, "") : *this; }

Value parse_json(std::string_view text, const std::string& source) {
  ValueBuilder builder(source);
  Json::sax_parse(text.begin(), text.end(), &builder);
  return std::move(builder.result);
}

}  // namespace lamina
