// The rule that picks a path. docs/architecture.md states it, and it never looks at timings or free memory.

#include "cuda/codegen/program.h"

#include <fmt/core.h>

#include <bit>

#include "cuda/codegen/paths.h"
#include "engine/common.h"

namespace lamina {
namespace {

// The most weights times rows that one block can process in the time of two kernel launches.
constexpr std::int64_t one_block_work_bf16 = 1 << 17;
constexpr std::int64_t one_block_work = 1 << 16;
// Every tile reads all the weights, which takes longer than separate products would beyond this many bytes.
constexpr std::int64_t max_tiled_bytes = 5 << 18;
// Where the tiles leave most of the GPU idle, products that spread over all of it win sooner.
constexpr std::int64_t max_bytes_for_few_tiles = 320 << 10;
// Inference in fp32 or fp64 has a higher limit, since reading the weights still costs less than loading cuBLASLt.
constexpr std::int64_t max_tiled_inference_bytes = 8 << 20;
constexpr int min_shared_rows = 2048;
constexpr int max_tiled_rows = 8192;
constexpr std::int64_t inference_values = 1 << 26;

/// Why only the layered path can run the model, or nothing.
std::string needs_layers(const Job& job, const Plan& plan) {
  if (!job.fusion) return "train.fusion is false";
  for (const Stage& stage : plan.stages) {
    if (stage.layer < 0 && stage.links.empty()) continue;
    const std::string label = layer_at(job.model(), stage.layer >= 0 ? stage.layer : stage.links.front().layer).label();
    if (stage.kind == Stage::Kind::general) return label + " runs its own kernels";
    if (stage.statistics >= 0) return label + " takes statistics over the whole batch";
    if (stage.repeats) return label + " repeats the rows for its members";
    if (stage.kind == Stage::Kind::embedding && (stage.producer >= 0 || plan.rereads_input()))
      return label + " is not alone in reading the model's input";
  }
  return plan.stages.size() == 1 || job.model().tensors.empty() ? "the model has no weights to keep" : "";
}

Program because(Program program, std::string reason) {
  program.reason = std::move(reason);
  return program;
}

std::int64_t tiled_limit(const Job& job, const GpuTraits& gpu, bool training, std::int64_t rows) {
  if (job.precision != Precision::bf16) return training ? max_tiled_bytes : max_tiled_inference_bytes;
  const bool few_tiles = training && 2 * ceil_div(rows, 16) * std::ssize(job.trials) < gpu.multiprocessors;
  return few_tiles ? max_bytes_for_few_tiles : max_tiled_bytes;
}

/// Whether the tiles take several waves and read weights that do not fit shared memory. The layered path's sm_90 GEMMs
/// are then faster.
bool rereads_weights(const Program& tiled, const Job& job, const GpuTraits& gpu) {
  if (!tiled.plan.training || !tiled.plan.bf16_products || !gpu.has_warpgroups() || job.trials.size() == 1)
    return false;
  const std::int64_t tiles = tiled.order_stride / tiled.plan.rows * std::ssize(job.trials);
  return !tiled.transposed.empty() && tiles > gpu.multiprocessors;
}

std::optional<Program> choose_resident(const Job& job, const GpuTraits& gpu, int rows, std::int64_t weights) {
  // Shared parameters add up their gradients between two kernels.
  if (job.model().shares_tensors()) return std::nullopt;
  const bool is_bf16 = job.precision == Precision::bf16;
  const std::int64_t trials = std::ssize(job.trials);
  const bool tiny = weights * rows <= (is_bf16 ? one_block_work_bf16 : one_block_work);
  const bool crowded = is_bf16 && 4 * trials >= gpu.multiprocessors;
  if ((tiny || crowded) && !needs_whole_gradients(job)) {
    if (auto program = resident_program(job, gpu, rows, false)) {
      return because(*program, tiny ? "the model fits one block, and a step is too short to share out"
                                    : "the model fits one block, and the trials fill the GPU");
    }
  }
  if (is_bf16 && rows > min_shared_rows) {
    if (auto program = resident_program(job, gpu, rows, true))
      return because(*program, "the model fits one block, and the batch fills the GPU");
  }
  return std::nullopt;
}

}  // namespace

void assume_plain_samples(Program& program) { program.source.insert(0, "#define LAMINA_PLAIN_SAMPLES\n#line 1\n"); }

std::string source_of_launch(const Program& program, std::size_t launch) {
  return fmt::format("#define LAMINA_LAUNCH {}\n#line 1\n{}", launch, program.source);
}

Program make_program(const Job& job, const GpuTraits& gpu, bool training, std::int64_t rows) {
  // A power of two, so that data of about one size finds the same kernels in the cache.
  const int pass = training ? static_cast<int>(rows)
                            : inference_rows(job, std::bit_ceil<std::uint64_t>(rows),
                                             static_cast<int>(job.trials.size()), inference_values);
  const auto layered = [&](std::string reason) {
    return because(layered_program(job, gpu, training, pass), std::move(reason));
  };
  if (training && job.ranks != nullptr) return layered("ranks add up the gradients before each update");
  const Plan plan = make_plan(job, {.training = training, .rows = 1, .storage = gpu_storage});
  if (const std::string reason = needs_layers(job, plan); !reason.empty()) return layered(reason);

  const std::int64_t weights = lay_out_tensors(job.model(), gpu_storage).dense_size;
  if (training) {
    // The resident path's blocks would each need all the embeddings, and their gradients, on the chip.
    const bool embeds = plan.stages.front().kind == Stage::Kind::embedding;
    if (auto program = embeds ? std::nullopt : choose_resident(job, gpu, pass, weights)) return *program;
    if (rows > max_tiled_rows) return layered(fmt::format("the batch has more than {} rows", max_tiled_rows));
  }
  const int weight_bytes = job.precision == Precision::bf16 ? 2 : job.precision == Precision::fp32 ? 4 : 8;
  const std::int64_t limit = tiled_limit(job, gpu, training, rows);
  if (weights * weight_bytes > limit) return layered(fmt::format("the weights take more than {} KiB", limit / 1024));
  if (auto program = tiled_program(job, gpu, training, pass)) {
    if (rereads_weights(*program, job, gpu))
      return layered("the trials' tiles would each read their weights from memory");
    return because(*program,
                   fmt::format("the weights take at most {} KiB, so each block can read them all", limit / 1024));
  }
  return layered("a tile of rows does not fit shared memory");
}

}  // namespace lamina
