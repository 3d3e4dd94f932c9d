#include "cuda/codegen/hopper_product.h"

#include <algorithm>

#include "cuda/kernels/run.h"

namespace lamina {
namespace {

constexpr int tile_rows = 2 * square_side;
constexpr int multiplying_threads = 256;

/// The shared memory of an OperandRing, including its barriers and the padding that aligns its stages.
int ring_bytes(int width, int stages) {
  return stages * (tile_rows + width) * square_side * size_of(Element::bf16) + 2048;
}

}  // namespace

std::optional<RingShape> choose_overlapped_shape(const GpuTraits& gpu, const ProductSize& size) {
  if (!gpu.has_warpgroups()) return std::nullopt;
  // Two blocks share their weights. Clusters of four would leave some multiprocessors idle.
  constexpr int sharers = 2;
  constexpr int stages = 3;
  const std::int64_t across = ceil_div(size.columns, overlapped_width);
  const std::int64_t down = ceil_div(size.rows, tile_rows * sharers);
  const std::int64_t clusters =
      std::clamp<std::int64_t>(gpu.multiprocessors / sharers / (across * size.trials), 1, down);
  const std::int64_t waves = ceil_div(clusters * across * size.trials, gpu.multiprocessors / sharers);

  // A cost model in cycles of one multiprocessor, which compares the overlapped kernel with a separate GEMM and chain.
  constexpr std::int64_t products_per_cycle = 2048;
  constexpr std::int64_t tile_formulas = 9000;
  constexpr std::int64_t values_per_cycle = 300;
  constexpr std::int64_t chain_launch = 4000;
  const std::int64_t tile_products =
      tile_rows * overlapped_width * round_up(size.terms, square_side) / products_per_cycle;
  const std::int64_t values = std::int64_t{size.trials} * size.rows * size.columns;
  const std::int64_t together = waves * (ceil_div(down, clusters) * std::max(tile_products, tile_formulas) +
                                         std::min(tile_products, tile_formulas));
  const std::int64_t apart = values * size.terms / (products_per_cycle * gpu.multiprocessors) * 11 / 10 +
                             values / values_per_cycle + chain_launch;
  if (together >= apart) return std::nullopt;
  return RingShape{
      {.blocks = static_cast<int>(clusters * sharers),
       .depth = static_cast<int>(across),
       .threads = 2 * multiplying_threads,
       .shared_bytes = ring_bytes(overlapped_width, stages) + tile_rows * overlapped_width * size_of(Element::bf16),
       .cluster = sharers},
      stages};
}

std::optional<RingShape> choose_split_shape(const GpuTraits& gpu, const ProductSize& size) {
  if (!gpu.has_warpgroups()) return std::nullopt;
  constexpr int splits = 4;
  // These take half of the shared memory, which leaves room for the next kernel to start early.
  constexpr int stages = 4;
  const int width = 16 * splits;
  const int blocks = static_cast<int>(ceil_div(size.rows, tile_rows)) * splits;
  const int across = static_cast<int>(ceil_div(size.columns, width));
  const std::int64_t all = std::int64_t{blocks} * across * size.trials;
  // Splitting K pays only if K is large, the tiles are mostly full, and one wave of blocks fills at least half of the
  // GPU.
  constexpr int min_terms = 960;
  if (size.terms < min_terms || size.rows <= square_side) return std::nullopt;
  if (all > gpu.multiprocessors || 2 * (all + splits) < gpu.multiprocessors) return std::nullopt;

  return RingShape{{.blocks = blocks,
                    .depth = across,
                    .threads = multiplying_threads + 32,
                    .shared_bytes = ring_bytes(width, stages),
                    .cluster = splits},
                   stages};
}

}  // namespace lamina
