#pragma once

// Values as bytes, for messages between ranks. All run one build, so this is no stored format.
//
// A struct that is not plain data needs a function `void transfer(Wire& wire, Struct&)` that hands `wire` its members.
// The same function then serves both directions.

#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace lamina {

class Value;

/// Takes values apart, down to runs of bytes, which it either appends to a message or reads from one.
class Wire {
 public:
  Wire() = default;
  explicit Wire(std::string_view message) : reads_(true), unread_(message) {}

  template <class... T> void operator()(T&... values) { (pass(values), ...); }

  std::string message() && { return std::move(written_); }

 private:
  void pass_bytes(void* bytes, std::size_t count) {
    if (count == 0) return;
    if (!reads_) return void(written_.append(static_cast<const char*>(bytes), count));
    if (count > unread_.size()) throw std::runtime_error("Another rank sent a message that is cut short.");
    std::memcpy(bytes, unread_.data(), count);
    unread_.remove_prefix(count);
  }

  std::size_t pass_count(std::size_t count) {
    pass(count);
    return count;
  }

  template <class Items> void pass_items(Items& items) {
    const std::size_t count = pass_count(items.size());
    if (reads_) items.resize(count);
    if constexpr (std::is_trivially_copyable_v<typename Items::value_type>) {
      pass_bytes(items.data(), count * sizeof(typename Items::value_type));
    } else {
      for (auto& item : items) pass(item);
    }
  }

  template <class T> void pass(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      pass_bytes(&value, sizeof value);
    } else {
      transfer(*this, value);
    }
  }

  void pass(std::string& text) { pass_items(text); }
  template <class T> void pass(std::vector<T>& items) { pass_items(items); }

  template <class Key, class T> void pass(std::map<Key, T>& map) {
    auto next = map.begin();
    for (std::size_t left = pass_count(map.size()); left > 0; --left) {
      Key key = reads_ ? Key() : next++->first;
      pass(key);
      pass(map.try_emplace(key).first->second);
    }
  }

  template <class T> void pass(std::shared_ptr<const T>& pointer) {
    if (pass_count(pointer ? 1 : 0) == 0) return;
    if (reads_) pointer = std::make_shared<T>();
    pass(const_cast<T&>(*pointer));
  }

  /// A value's locations travel with it, so that an error on any rank can name the user's line.
  void pass(Value& value);

  bool reads_ = false;
  std::string_view unread_;
  std::string written_;
};

template <class T> std::string packed(const T& value) {
  Wire wire;
  wire(const_cast<T&>(value));
  return std::move(wire).message();
}

template <class T> T unpacked(std::string_view message) {
  T value{};
  Wire{message}(value);
  return value;
}

}  // namespace lamina
