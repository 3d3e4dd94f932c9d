#pragma once

#include <lamina/abi.h>

#include "cuda/runtime.h"
#include "engine/newton_schulz.h"
#include "plan/plan.h"

struct cublasLtContext;

namespace lamina {

/// Matrix products on one stream, by cuBLASLt, which the first Matmul loads. Their results repeat only if each
/// stream has its own workspace, and if the algorithm follows from the shapes alone.
class Matmul {
 public:
  static constexpr std::int64_t workspace_bytes = 32 << 20;

  explicit Matmul(cudaStream_t stream);

  /// Opens the library for the present GPU ahead of its first use, since that takes a good part of a second.
  static void load();

  /// The sums are fp32, or fp64 for fp64 operands.
  void run(const LaminaProduct& product, int trials, Element operands, Element result,
           const std::optional<Addend>& addend = {});

 private:
  cudaStream_t stream_;
  DeviceMemory workspace_;
  cublasLtContext* handle_;
};

}  // namespace lamina
