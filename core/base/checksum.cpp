#include "base/checksum.h"

#include <libdeflate.h>
#include <xxhash.h>

namespace lamina {

std::uint64_t checksum(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

void add_to_crc(std::uint32_t& sum, std::span<const std::byte> bytes) {
  // A null pointer would start the sum anew.
  if (!bytes.empty()) sum = libdeflate_crc32(sum, bytes.data(), bytes.size());
}

}  // namespace lamina
