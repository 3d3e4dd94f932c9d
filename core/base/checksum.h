#pragma once

#include <cstdint>
#include <string_view>

namespace lamina {

/// XXH3, 64 bits. Stored files hold its values, so it never changes. Pass one result as `seed` to chain several.
std::uint64_t checksum(std::string_view bytes, std::uint64_t seed = 0);

}  // namespace lamina
