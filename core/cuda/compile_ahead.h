#pragma once

#include <future>
#include <vector>

#include "cuda/cuda_engine.h"

namespace lamina {

/// With a cold cache, compiling takes longer than training a table does. This loads kernels in the background before
/// they are needed, and waits for them when it is destroyed. It reports no failure, since the code that needs the
/// kernel then compiles it again.
class CompileAhead {
 public:
  explicit CompileAhead(const Gpu& gpu) : gpu_(gpu) {}

  void start(Program program, Precision precision);
  /// The kernels that score the job's trials after training, together and alone.
  void start_scoring(Job job);
  /// All kernels of a job on a plain table, for which there are no samples yet.
  void start_table(const Job& job, std::int64_t validation_rows);

 private:
  template <class Load> void in_background(Load load);

  Gpu gpu_;
  std::vector<std::future<void>> loading_;
};

}  // namespace lamina
