#include "base/error.h"

#include <new>

namespace lamina {

std::string Location::str() const {
  std::string text = file;
  if (line > 0) text += ":" + std::to_string(line);
  if (line > 0 && column > 0) text += ":" + std::to_string(column);
  return text;
}

InputError::InputError(const Location& where, const std::string& cause)
    : std::runtime_error(where.file.empty() ? cause : where.str() + ": " + cause) {}

const char* message_of(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? out_of_memory : error.what();
}

}  // namespace lamina
