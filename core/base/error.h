#pragma once

#include <stdexcept>
#include <string>

namespace lamina {

/// A place in a user's file. Lines and columns count from 1; 0 means unknown.
struct Location {
  std::string file;
  int line = 0;
  int column = 0;

  /// "file:line:column", without the unknown parts.
  std::string str() const;
};

/// Wrong arguments, config, data, model file or plugin. The runner exits with 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  InputError(const Location& where, const std::string& cause);
};

/// A run that failed on valid input: divergence, a full disk, too little memory. The runner exits with 1.
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline constexpr const char* out_of_memory = "There is not enough memory.";

/// What to tell the user of an exception. It allocates nothing, and the text lasts as long as `error`.
const char* message_of(const std::exception& error);

}  // namespace lamina
