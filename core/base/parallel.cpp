#include "base/parallel.h"

#include "base/context.h"
#include "base/thread_pool.h"

namespace lamina {
namespace {

thread_local bool is_in_task = false;

struct TaskScope {
  TaskScope() { is_in_task = true; }
  ~TaskScope() { is_in_task = false; }
};

}  // namespace

int thread_count() { return current_context().thread_count(); }

int free_threads() { return is_in_task ? 1 : thread_count(); }

void run_tasks(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  if (count > 1 && free_threads() > 1) {
    const ThreadContext caller = thread_context();
    const auto in_callers_context = [&](std::int64_t i) {
      const ContextScope scope(caller);
      const TaskScope in_task;
      task(i);
    };
    if (caller.context->pool().try_run(count, std::cref(in_callers_context))) return;
  }
  for (std::int64_t i = 0; i < count; ++i) task(i);
}

}  // namespace lamina
