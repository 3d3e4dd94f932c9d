#pragma once

#include <lamina/detail/platform.h>

namespace lamina {

/// A width as a GPU stores it: whole tensor-core fragments and, where that adds little, whole cache lines of bf16.
LAMINA_INLINE constexpr int padded(int width) {
  const int multiple = width > 1024 ? 64 : 16;
  return (width + multiple - 1) / multiple * multiple;
}

}  // namespace lamina
