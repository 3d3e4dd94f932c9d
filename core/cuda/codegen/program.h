#pragma once

// What the GPU does in one step, as source text and a list of launches. Making one needs no GPU.

#include <cstdint>
#include <string>
#include <vector>

#include "plan/plan.h"

namespace lamina {

/// All that the choice of kernels knows of a GPU.
struct GpuTraits {
  /// 90 for sm_90.
  int architecture = 90;
  int multiprocessors = 132;
  /// The most that a block may have.
  int shared_bytes = 227 * 1024;
  std::int64_t cache_bytes = 50 << 20;
  /// Leaves out what only sm_90 and later have.
  bool portable = false;

  bool overlaps_launches() const { return architecture >= 90 && !portable; }
  bool has_warpgroups() const { return architecture == 90 && !portable; }
};

inline constexpr Storage gpu_storage{.pads = true, .has_bf16 = true};

/// The size of a block, wherever a kernel has no reason for another.
inline constexpr int block_threads = 256;
inline constexpr int block_warps = block_threads / 32;

struct Launch {
  enum class Kind {
    kernel,
    general_forward,
    general_backward,
    forward_product,
    input_gradient,
    weight_gradient,
    /// Adds up the stored gradients over the ranks.
    gradient_sum,
    /// Adds up some values of the arena over the ranks.
    arena_sum,
    /// Gives each shared tensor and its owner the sum of their stored gradients.
    shared_sum,
    /// Orthogonalizes the directions that lie in the array of gradients.
    orthogonalization,
    copy_forward,
    copy_backward,
  };
  Kind kind = Kind::kernel;
  /// The stage that the launch works on, or -1. A generated kernel names one only if it takes that stage's ProductMaps.
  int stage = -1;
  bool maps_gradient = false;
  /// The kernel treats the rows of this many members as one batch.
  int members = 1;
  /// What an arena_sum adds up: the place in bytes, and the values.
  std::int64_t offset = 0;
  std::int64_t count = 0;

  std::string kernel = {};
  /// The grid is (blocks, trials, depth). With `rows_per_block`, the blocks follow from the rows instead.
  int blocks = 1;
  int rows_per_block = 0;
  int depth = 1;

  bool once_for_all_trials = false;
  int threads = block_threads;
  int shared_bytes = 0;
  int cluster = 1;
};

struct Program {
  /// "layered", "tiled" or "resident", and the rule that chose it.
  std::string path;
  std::string reason;
  Plan plan;
  TensorLayout layout;
  std::string source;
  std::vector<Launch> launches;
  /// For each trial.
  std::int64_t arena_bytes = 0;
  /// The rows of each batch in the table of sample orders.
  int order_stride = 0;
  /// The launches take the batch's true count of rows, so a short batch needs its own graph.
  bool counts_rows = false;
  /// The most rows that one pass of inference takes, or 0 for any number.
  int pass_rows = 0;
  /// One launch runs any number of steps.
  bool runs_many_steps = false;
  /// The matrices that are also read as transposed bf16 copies.
  std::vector<int> transposed;
  /// The matrices that train as two halves, which kernels/split_weight.h explains.
  std::vector<int> split;
  /// Whether its updates keep the bf16 copies current.
  bool publishes = true;
};

/// Picks the path. `rows` is the batch size in training, and the number of samples at inference.
Program make_program(const Job& job, const GpuTraits& gpu, bool training, std::int64_t rows);

/// The source with only the kernel of one launch, which can then compile beside the others.
std::string source_of_launch(const Program& program, std::size_t launch);

/// The program will only be given samples whose inputs and targets are each one matrix.
void assume_plain_samples(Program& program);

}  // namespace lamina
