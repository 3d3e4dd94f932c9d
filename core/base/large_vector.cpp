#include "base/large_vector.h"

#include <sys/mman.h>

#include <cstdint>
#include <memory>

#include "base/parallel.h"

namespace lamina {

void prefault(void* start, std::size_t bytes) {
  constexpr std::size_t page = 4 << 10, huge_page = 2 << 20;
  if (bytes < 2 * huge_page) return;
  std::align(huge_page, huge_page, start, bytes);
  const std::size_t huge_pages = bytes / huge_page;
  // A kernel without huge pages refuses this, which costs only time.
  madvise(start, huge_pages * huge_page, MADV_HUGEPAGE);
  parallel_for(static_cast<std::int64_t>(huge_pages), [&](std::int64_t i) {
    volatile char* const first = static_cast<char*>(start) + i * huge_page;
    for (std::size_t offset = 0; offset < huge_page; offset += page) first[offset] = 0;
  });
}

}  // namespace lamina
