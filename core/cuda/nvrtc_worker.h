#pragma once

// NVRTC parses only one source at a time in each process, which takes a tenth of a second or more. So each compilation
// runs in a process of its own:
//
//   nvrtc_worker NVRTC_LIBRARY BUILTINS_LIBRARY KERNEL OPTION...
//
// KERNEL is the C++ name of a kernel to instantiate, or empty. The standard input has the source, and then the name and
// the text of each header, each followed by a zero byte. The standard output has a WorkerReply, and then its text.

#include <cstdint>

namespace lamina {

struct WorkerReply {
  enum class Outcome : std::uint64_t {
    /// The text is the linker's name for KERNEL, a line break, and the cubin.
    compiled,
    /// The text is the compiler's log.
    rejected,
    /// The text says what went wrong.
    failed
  };

  Outcome outcome = Outcome::failed;
  std::uint64_t bytes = 0;
};

}  // namespace lamina
