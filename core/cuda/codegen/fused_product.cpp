#include "cuda/codegen/fused_product.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace lamina {
namespace {

// A FusedProduct is limited by how fast it reads its operands from the cache. These are the bytes that one
// multiprocessor reads in a cycle, when it reads alone and when all read at once.
constexpr std::int64_t bytes_alone = 48;
constexpr std::int64_t bytes_together = 22;
// A product that takes longer is faster in cuBLASLt, whose blocks share their reads, even with a second kernel for the
// chain.
constexpr std::int64_t max_cycles = 10'000;

}  // namespace

std::optional<ProductShape> choose_product_shape(const GpuTraits& gpu, const ProductSize& size) {
  const auto [trials, rows, columns, terms] = size;
  std::optional<ProductShape> best;
  std::int64_t least = max_cycles;
  for (const auto& [height, width] : {std::pair{16, 16}, {32, 16}, {32, 32}, {64, 32}, {64, 64}}) {
    const std::int64_t blocks = ceil_div(rows, height) * ceil_div(columns, width);
    const std::int64_t bytes = std::int64_t{height + width} * terms * size_of(Element::bf16);
    const std::int64_t cycles = std::max(ceil_div(blocks * trials, gpu.multiprocessors) * bytes / bytes_alone,
                                         blocks * trials * bytes / (bytes_together * gpu.multiprocessors));
    if (cycles >= least) continue;
    least = cycles;
    const int splits = 8 / static_cast<int>(ceil_div(height, 32) * ceil_div(width, 32));
    const int depth = std::clamp<int>(std::bit_ceil<unsigned>(terms), 16 * splits, height + width > 64 ? 128 : 256);
    const int stage_bytes = (height + width) * depth * size_of(Element::bf16);
    // Half of the shared memory leaves room for the next kernel to start early.
    const int stages = std::clamp(gpu.shared_bytes / 2 / stage_bytes, 2, 6);
    const int used = std::min(stages, static_cast<int>(ceil_div(terms, depth)));
    best = {height,
            width,
            depth,
            stages,
            static_cast<int>(blocks),
            std::max(used * stage_bytes, height * width * splits * size_of(Element::f32))};
  }
  return best;
}

}  // namespace lamina
