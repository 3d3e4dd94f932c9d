#pragma once

#include <map>
#include <utility>

#include "cuda/executor.h"
#include "engine/common.h"

namespace lamina {

/// Replays training steps from CUDA graphs. A graph finds its steps through the cursor and moves that on at its end, so
/// a few graphs of different lengths serve the whole run.
class StepGraphs {
 public:
  StepGraphs(Executor& executor, const Run& run, const Batches& batches, const Stream& stream);

  /// The cursor must stand at `first_step`. With `more_follow`, it ends up after the last of these steps.
  void enqueue(std::int64_t first_step, int steps, bool more_follow);

 private:
  void enqueue_directly(int steps, int rows);
  cudaGraphExec_t graph(int steps, int rows);

  Executor& executor_;
  Run run_;
  Batches batches_;
  const Stream& stream_;
  int longest_;
  std::map<std::pair<int, int>, Owned<cudaGraphExec_t, cudaGraphExecDestroy>> graphs_;
};

}  // namespace lamina
