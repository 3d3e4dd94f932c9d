#pragma once

#include "cuda/matmul.h"
#include "plan/plan.h"

namespace lamina {

/// Runs the Newton-Schulz iteration on the directions that a step has left in the array of gradients. Each product
/// takes one matrix of all the trials.
class Orthogonalizer {
 public:
  /// The job and the layout must outlive it.
  Orthogonalizer(const Job& job, const TensorLayout& layout, cudaStream_t stream);

  static std::int64_t bytes_needed(const Job& job, const TensorLayout& layout);

  /// It leaves out shared tensors.
  void enqueue(void* gradients, Matmul& matmul) const;

 private:
  const Job& job_;
  const TensorLayout& layout_;
  cudaStream_t stream_;
  DeviceMemory matrices_;
  DeviceMemory squares_;
};

}  // namespace lamina
