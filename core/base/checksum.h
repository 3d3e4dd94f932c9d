#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace lamina {

/// XXH3, 64 bits. Stored files hold its values, so it never changes. Pass one result as `seed` to chain several.
std::uint64_t checksum(std::string_view bytes, std::uint64_t seed = 0);

/// Continues the CRC-32 in `sum` over further bytes. The fingerprints of data are such sums.
void add_to_crc(std::uint32_t& sum, std::span<const std::byte> bytes);
template <class Values> void add_to_checksum(std::uint32_t& sum, const Values& values) {
  add_to_crc(sum, std::as_bytes(std::span(values)));
}

}  // namespace lamina
