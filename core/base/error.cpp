#include "base/error.h"

namespace lamina {

std::string Location::str() const {
  std::string text = file;
  if (line > 0) text += ":" + std::to_string(line);
  if (line > 0 && column > 0) text += ":" + std::to_string(column);
  return text;
}

InputError::InputError(const Location& where, const std::string& cause)
    : std::runtime_error(where.file.empty() ? cause : where.str() + ": " + cause) {}

}  // namespace lamina
