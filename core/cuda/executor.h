#pragma once

#include <map>
#include <optional>

#include "cuda/codegen/program.h"
#include "cuda/kernels/run.h"
#include "cuda/matmul.h"
#include "cuda/orthogonalizer.h"
#include "cuda/rank_sums.h"
#include "engine/rank_share.h"

namespace lamina {

/// The kernel of each of a program's launches, or null where it has none. They compile side by side, and
/// cuBLASLt loads meanwhile if the program needs it.
std::vector<cudaKernel_t> load_kernels(const Program& program, Precision precision, const GpuTraits& gpu);

/// A Program with its kernels loaded and its arena allocated. It puts the program's launches on a stream.
class Executor {
 public:
  Executor(const Job& job, const GpuTraits& gpu, Program program, const Stream& stream);

  const Program& program() const { return program_; }
  static std::int64_t bytes_needed(const Job& job, const Program& program);

  /// Whether a CUDA graph may record `enqueue`.
  bool capturable() const;

  /// One step, or one pass of inference. It waits only for a sum through the host. It sets the run's arena, and takes
  /// this rank's share of its rows.
  void enqueue(Run run);

  /// Inference over all of `run.samples`, in as many passes as it takes.
  void infer(Run run);

  // For the callbacks of a general layer's pass.
  void plugin_product(const LaminaProduct* product);
  void plugin_launch(const LaminaLaunch* launch);
  void sum_across_ranks(LaminaView values, std::int64_t count);

 private:
  LaminaView buffer_view(int buffer) const;
  LaminaView tensor_view(void* array, Element element, int tensor) const;
  void launch_generated(std::size_t index, Run run);
  ProductMaps product_maps(const Launch& launch, const Run& run) const;
  void launch_product(const Launch& launch, const Run& run);
  void launch_general(const Launch& launch, const Run& run);
  void launch_copies(const Launch& launch, const Run& run);
  /// Adds each shared tensor's gradient to its owner's, or gives it the owner's.
  void pass_shared_gradients(const Run& run, bool adds);

  const Job& job_;
  GpuTraits gpu_;
  Program program_;
  const Stream& stream_;

  std::optional<Matmul> matmul_;
  std::optional<Orthogonalizer> orthogonalizer_;
  /// Only in training, where ranks share the batch. `share_` is of the step that is being enqueued.
  std::optional<RankSums> sums_;
  std::optional<RankShare> share_;

  DeviceMemory arena_;
  /// A step count of 0, for the noise of general layers at inference.
  DeviceMemory no_step_;
  /// Where a general layer's operands are rounded to bf16.
  DeviceMemory rounding_;
  std::vector<cudaKernel_t> kernels_;
  const LaminaPlugin* running_plugin_ = nullptr;
  std::map<std::pair<const LaminaPlugin*, std::string>, cudaKernel_t> plugin_kernels_;
};

}  // namespace lamina
