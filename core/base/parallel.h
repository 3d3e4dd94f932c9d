#pragma once

#include <cstdint>
#include <functional>

namespace lamina {

/// The number of threads in the calling thread's `Context`.
int thread_count();

/// The threads that a `parallel_for` would get here: all of them, or one inside a task.
int free_threads();

/// Runs the tasks of `parallel_for`.
void run_tasks(std::int64_t count, const std::function<void(std::int64_t)>& task);

/// Calls `task(i)` for each i below `count`, on the threads of the calling thread's `Context`, and rethrows the first
/// exception. While those are busy, as inside a task, the calls run in order on the calling thread. Handing out the
/// tasks allocates nothing.
template <class Task> void parallel_for(std::int64_t count, const Task& task) { run_tasks(count, std::cref(task)); }

}  // namespace lamina
