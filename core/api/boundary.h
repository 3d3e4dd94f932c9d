#pragma once

// What every function of the C API does at the boundary: it checks its arguments, and lets no exception out.

#include <lamina/lamina.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lamina::api {

/// Call it in a `catch`. It keeps the exception's message for `lamina_last_error`, and returns its code.
LaminaCode code_of_current_exception() noexcept;

template <class Body> LaminaCode guarded(const Body& body) noexcept {
  try {
    body();
    return LAMINA_OK;
  } catch (...) {
    return code_of_current_exception();
  }
}

/// Refuses a null pointer.
template <class T> T* required(T* argument, const char* name) {
  if (argument == nullptr) throw InputError(std::string("The argument '") + name + "' is null.");
  return argument;
}

/// For a function that makes an object: `*result` becomes what `make` returns, or null if that fails.
template <class T, class Make> LaminaCode guarded(T** result, const Make& make) noexcept {
  return guarded([&] {
    *required(result, "result") = nullptr;
    *result = make();
  });
}

/// Copies a caller's struct that starts with its size. One of a later release is refused if it uses a later field.
void read_sized(const void* given, void* known, std::size_t known_size, const char* type);

/// Fields that the caller's release did not have are 0. If `given` is null, all fields are.
template <class Struct> Struct read_sized(const Struct* given, const char* type) {
  Struct known{};
  if (given != nullptr) read_sized(given, &known, sizeof known, type);
  return known;
}

/// `list` ends with a null pointer, or is null itself.
std::vector<std::string> read_list(const char* const* list);

/// A copy with a closing zero, which the caller frees with `lamina_free`.
char* hand_over(std::string_view bytes);

/// Owns some strings, and gives them to a C caller as an array of pointers that ends with a null pointer.
class TextList {
 public:
  explicit TextList(std::vector<std::string> texts);
  TextList(TextList&&) = default;

  const char* const* data() const { return pointers_.data(); }

 private:
  std::vector<std::string> texts_;
  std::vector<const char*> pointers_;
};

}  // namespace lamina::api
