#pragma once

#include <cstdint>
#include <functional>

namespace lamina {

/// The size of the thread pool: LAMINA_THREADS, or else the cores that this process may use.
int thread_count();

/// Leaves this process only its part of those cores. It has no effect once `thread_count` has been called.
void share_cores_between(int processes);

/// Calls `task(i)` for each i below `count`, on the pool, and rethrows the first exception.
/// While the pool is busy, as inside a task, the calls run in order on the calling thread.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task);

}  // namespace lamina
