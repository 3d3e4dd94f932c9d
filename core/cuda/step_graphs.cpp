#include "cuda/step_graphs.h"

#include <algorithm>
#include <bit>

#include "cuda/device_work.h"

namespace lamina {
namespace {

// Long enough to hide a graph's own launch, and short enough to record quickly.
constexpr int launches_per_graph = 128;

}  // namespace

StepGraphs::StepGraphs(Executor& executor, const Run& run, const Batches& batches, const Stream& stream)
    : executor_(executor),
      run_(run),
      batches_(batches),
      stream_(stream),
      longest_(static_cast<int>(
          std::bit_floor(std::max<std::size_t>(launches_per_graph / executor.program().launches.size(), 1)))) {}

void StepGraphs::enqueue(std::int64_t first_step, int steps, bool more_follow) {
  const Program& program = executor_.program();
  if (program.runs_many_steps) {
    run_.steps = steps;
    executor_.enqueue(run_);
    if (more_follow) advance_cursor(const_cast<Cursor*>(run_.cursor), steps, stream_);
    return;
  }
  const bool last_differs = program.counts_rows && batches_.last_size != batches_.size;
  for (std::int64_t step = first_step, end = first_step + steps; step < end;) {
    const std::int64_t before_last = batches_.per_epoch - 1 - step % batches_.per_epoch;
    const std::int64_t alike = last_differs ? std::clamp<std::int64_t>(before_last, 1, end - step) : end - step;
    const int count = static_cast<int>(std::min<std::uint64_t>(std::bit_floor<std::uint64_t>(alike), longest_));
    const int rows = last_differs ? batches_.rows(step) : batches_.size;
    if (executor_.capturable()) {
      check(cudaGraphLaunch(graph(count, rows), stream_), "launch a graph");
    } else {
      enqueue_directly(count, rows);
    }
    step += count;
  }
}

void StepGraphs::enqueue_directly(int steps, int rows) {
  Run run = run_;
  run.rows = rows;
  for (run.step_offset = 0; run.step_offset < steps; ++run.step_offset) executor_.enqueue(run);
  advance_cursor(const_cast<Cursor*>(run.cursor), steps, stream_);
}

cudaGraphExec_t StepGraphs::graph(int steps, int rows) {
  auto& known = graphs_[{steps, rows}];
  if (known) return known.get();
  cudaGraph_t recorded = nullptr;
  check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed), "record a graph");
  try {
    enqueue_directly(steps, rows);
  } catch (...) {
    if (cudaStreamEndCapture(stream_, &recorded) == cudaSuccess) cudaGraphDestroy(recorded);
    throw;
  }
  check(cudaStreamEndCapture(stream_, &recorded), "record a graph");
  const Owned<cudaGraph_t, cudaGraphDestroy> owner(recorded);
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiate(&ready, recorded), "prepare a graph");
  known.reset(ready);
  return ready;
}

}  // namespace lamina
