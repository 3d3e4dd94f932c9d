#pragma once

#include <algorithm>
#include <cstdint>

#include "base/parallel.h"

namespace lamina {

/// When an item takes a few nanoseconds, this many make a task that is worth handing to another thread.
inline constexpr std::int64_t items_in_task = 4096;

inline std::int64_t range_count(std::int64_t count, std::int64_t step) { return (count + step - 1) / step; }

/// Calls `task(first, end)` for each `step` of `count` items, in the way of `parallel_for`. The ranges do not depend on
/// the number of threads.
template <class Task> void parallel_for_ranges(std::int64_t count, std::int64_t step, const Task& task) {
  parallel_for(range_count(count, step), [&](std::int64_t i) { task(i * step, std::min(count, (i + 1) * step)); });
}

/// `parallel_for` for items that each take too little time to be a task.
template <class Visit> void parallel_for_items(std::int64_t count, const Visit& visit) {
  parallel_for_ranges(count, items_in_task, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t i = first; i < end; ++i) visit(i);
  });
}

}  // namespace lamina
