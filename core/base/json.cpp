#include <limits>
#include <nlohmann/json.hpp>

#include "base/value.h"

namespace lamina {
namespace {

using Json = nlohmann::ordered_json;

constexpr int max_depth = 128;

Json to_tree(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::boolean:
      return value.boolean();
    case Value::Kind::integer:
      return value.integer();
    case Value::Kind::real:
      return value.number();
    case Value::Kind::text:
      return value.text();
    case Value::Kind::list: {
      Json list = Json::array();
      for (const Value& item : value.items()) list.push_back(to_tree(item));
      return list;
    }
    case Value::Kind::map: {
      Json map = Json::object();
      for (const Value::Entry& entry : value.entries()) map[entry.key] = to_tree(entry.value);
      return map;
    }
    default:
      return nullptr;
  }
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
  return to_tree(value).dump(indent, ' ', false, Json::error_handler_t::replace);
}

Value parse_json(std::string_view text, const std::string& source) {
  ValueBuilder builder(source);
  Json::sax_parse(text.begin(), text.end(), &builder);
  return std::move(builder.result);
}

}  // namespace lamina
