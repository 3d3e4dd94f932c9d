#include "base/checksum.h"

#include <libdeflate.h>
#include <xxhash.h>
#include <zlib.h>

#include <vector>

#include "base/parallel_ranges.h"

namespace lamina {

std::uint64_t checksum(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

void add_to_crc(std::uint32_t& sum, std::span<const std::byte> bytes) {
  constexpr std::int64_t step = 1 << 20;
  const std::int64_t size = std::ssize(bytes);
  if (size <= step) {
    // A null pointer would start the sum anew.
    if (size > 0) sum = libdeflate_crc32(sum, bytes.data(), bytes.size());
    return;
  }
  std::vector<std::uint32_t> parts(range_count(size, step));
  parallel_for_ranges(size, step, [&](std::int64_t first, std::int64_t end) {
    parts[first / step] = libdeflate_crc32(0, &bytes[first], end - first);
  });
  for (std::int64_t first = 0; first < size; first += step)
    sum = crc32_combine(sum, parts[first / step], std::min(step, size - first));
}

}  // namespace lamina
