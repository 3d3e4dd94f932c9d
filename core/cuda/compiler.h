#pragma once

// NVRTC, behind a cache on disk. None of this needs a GPU.

#include <span>
#include <string>

#include "plan/job.h"

namespace lamina {

struct EmbeddedHeader {
  const char* name;
  const char* text;
};

/// The SDK and the skeletons, so that generated code needs no file at run time.
std::span<const EmbeddedHeader> embedded_headers();

struct Compilation {
  std::string source;
  Precision precision = Precision::fp32;
  int architecture = 90;
  /// A kernel to instantiate and look up by its C++ name, or nothing.
  std::string kernel = {};
};

struct Cubin {
  std::string image;
  /// The linker's name for `Compilation::kernel`.
  std::string kernel;
};

/// Names the result: by the source, the headers, the settings and the NVRTC that is loaded.
std::string cache_key(const Compilation& compilation);

/// Code that does not compile gives an InputError with the compiler's messages, which name the author's file and line.
Cubin compile(const Compilation& compilation);

}  // namespace lamina
