#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <optional>

#include "plan/plan.h"
#include "ranks/ranks.h"

namespace lamina {

/// NCCL's communicator between the ranks' GPUs. The library is opened on demand, and no build needs it.
class Nccl {
 public:
  /// Every rank calls this, with its GPU selected. It is empty on all of them where some share a GPU or have a MIG
  /// slice, which NCCL refuses, or lack the library, or have LAMINA_NCCL=0. It says what it chose.
  static std::optional<Nccl> between(Ranks& ranks);

  /// In place. It never waits, and a graph may record it.
  void sum(void* values, std::int64_t count, Element element, cudaStream_t stream) const;

 private:
  explicit Nccl(Ranks& ranks);

  /// Never destroyed, since that would wait for ranks that may be gone.
  void* communicator_ = nullptr;
};

}  // namespace lamina
