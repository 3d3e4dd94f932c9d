#pragma once

#include <cmath>
#include <cstdint>

namespace lamina::tables {

/// A 16-bit float as files store it. C++20 has no such type.
struct Half {
  std::uint16_t bits;

  explicit operator double() const {
    const int exponent = bits >> 10 & 0x1F;
    const int fraction = bits & 0x3FF;
    double size = std::ldexp(static_cast<double>(exponent == 0 ? 2 * fraction : fraction + 0x400), exponent - 25);
    if (exponent == 0x1F) size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 != 0 ? -size : size;
  }
};

}  // namespace lamina::tables
