#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "report/html.h"

namespace lamina {

/// A figure with an inline PNG. `levels` is [row][column] from the top left, from dark at 0 to bright at 255.
Html heat_map(std::span<const std::uint8_t> levels, int width, const std::string& caption);

}  // namespace lamina
