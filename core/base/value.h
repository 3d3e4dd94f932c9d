#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lamina {

/// A tree of settings or results, as YAML or JSON holds it. Each node remembers where the user wrote it.
/// An accessor that meets the wrong kind throws an InputError at that place.
class Value {
 public:
  enum class Kind { null, boolean, integer, real, text, list, map, packed };
  struct Entry;

  Value();
  Value(bool flag);
  Value(int number);
  Value(std::int64_t number);
  Value(double number);
  Value(const char* text);
  Value(std::string text);
  static Value list();
  static Value list(std::vector<Value> items);
  static Value map();
  static Value map(std::vector<Entry> entries);
  /// The same value as one line of JSON, which takes far less memory than a long list's nodes do. It can be written
  /// as JSON, and nothing else can read it before it is unpacked.
  Value packed() const;
  /// The tree that a packed value stands for. Any other value is copied.
  Value unpacked() const;

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::null; }
  bool is_number() const { return kind_ == Kind::integer || kind_ == Kind::real; }
  bool is_text() const { return kind_ == Kind::text; }
  bool is_list() const { return kind_ == Kind::list; }
  bool is_map() const { return kind_ == Kind::map; }

  bool boolean() const;
  std::int64_t integer() const;
  /// Integers are numbers too.
  double number() const;
  const std::string& text() const;

  const std::vector<Value>& items() const;
  std::vector<Value>& items();
  void push_back(Value item);
  /// For a setting that takes one item or several: a list's items, a lone value as a list of one, or nothing for null.
  std::vector<Value> as_list() const;

  /// A map's entries, in the order in which they were written.
  const std::vector<Entry>& entries() const;
  const Value* find(std::string_view key) const;
  Value* find(std::string_view key);
  const Value& at(std::string_view key) const;
  /// Replaces the key's value, or appends the key. Returns the stored value.
  Value& set(std::string key, Value value);
  void erase(std::string_view key);

  /// For messages: "the text 'abc'", "a list".
  std::string describe() const;

  /// Compares content, not places.
  bool operator==(const Value& other) const;

  Location location;

 private:
  void expect(bool holds, const char* wanted) const;

  Kind kind_ = Kind::null;
  std::int64_t integer_ = 0;
  double real_ = 0;
  std::string text_;
  std::vector<Value> items_;
  std::vector<Entry> entries_;
};

struct Value::Entry {
  std::string key;
  Value value;
  Location key_location = {};
};

/// A list of numbers or of texts.
template <class Items> Value value_list(const Items& items) { return Value::list({items.begin(), items.end()}); }

/// One line of JSON, or indented by `indent` spaces. Numbers read back exactly; NaN and infinities become null.
std::string to_json(const Value& value, int indent = -1);

/// `source` names the text in errors and becomes each node's location.
Value parse_json(std::string_view text, const std::string& source);

}  // namespace lamina
