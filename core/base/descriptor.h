#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <string_view>

#include "base/error.h"

namespace lamina {

/// Closes an open file. The number is negative if the opening failed.
struct Descriptor {
  explicit Descriptor(int opened) : number(opened) {}
  ~Descriptor() {
    if (number >= 0) close(number);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number;
};

/// The permissions of a new file, before the umask.
inline constexpr mode_t file_mode = 0666;

[[noreturn]] inline void fail_to_write(const std::filesystem::path& path, int error = errno) {
  throw RunError(fmt::format("Cannot write '{}': {}.", path.string(), std::strerror(error)));
}

/// Leaves the cause in errno if it returns false.
inline bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace lamina
