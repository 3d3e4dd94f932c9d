#include "api/boundary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "base/context.h"
#include "base/version.h"

namespace lamina::api {
namespace {

/// No struct of the API will come near this, so a larger size means that the caller did not set it.
constexpr std::size_t most_struct_bytes = 4096;

thread_local const char* last_error = "";

LaminaCode fail(LaminaCode code, const char* message) noexcept {
  thread_local std::string kept;
  try {
    kept = message;
    last_error = kept.c_str();
  } catch (const std::bad_alloc&) {
    last_error = out_of_memory;
  }
  return code;
}

}  // namespace

LaminaCode code_of_current_exception() noexcept {
  try {
    throw;
  } catch (const Cancelled& stop) {
    return fail(LAMINA_CANCELLED, *stop.what() != '\0' ? stop.what() : "Interrupted.");
  } catch (const InputError& error) {
    return fail(LAMINA_WRONG_INPUT, error.what());
  } catch (const std::exception& error) {
    return fail(LAMINA_FAILED, message_of(error));
  } catch (...) {
    return fail(LAMINA_FAILED, "A callback threw an exception.");
  }
}

void read_sized(const void* given, void* known, std::size_t known_size, const char* type) {
  const std::size_t size = *static_cast<const std::size_t*>(given);
  if (size < sizeof size || size > most_struct_bytes || size % sizeof size != 0)
    throw InputError(fmt::format("The 'size' of the {0} is {1}. Set it to sizeof({0}).", type, size));
  const std::string_view bytes(static_cast<const char*>(given), size);
  if (bytes.find_first_not_of('\0', known_size) != std::string_view::npos) {
    throw InputError(fmt::format("The {} sets a field that version {} of the C API does not have. Use a newer Lamina.",
                                 type, LAMINA_API_VERSION));
  }
  std::memcpy(known, given, std::min(size, known_size));
}

std::vector<std::string> read_list(const char* const* list) {
  std::vector<std::string> texts;
  for (; list != nullptr && *list != nullptr; ++list) texts.emplace_back(*list);
  return texts;
}

char* hand_over(std::string_view bytes) {
  auto* copy = static_cast<char*>(std::malloc(bytes.size() + 1));
  if (copy == nullptr) throw std::bad_alloc();
  *std::ranges::copy(bytes, copy).out = '\0';
  return copy;
}

TextList::TextList(std::vector<std::string> texts) : texts_(std::move(texts)) {
  for (const std::string& text : texts_) pointers_.push_back(text.c_str());
  pointers_.push_back(nullptr);
}

}  // namespace lamina::api

int lamina_api_version() { return LAMINA_API_VERSION; }
const char* lamina_version() { return lamina::version; }
const char* lamina_last_error() { return lamina::api::last_error; }
void lamina_free(void* memory) { std::free(memory); }
