#include "base/context.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/error.h"
#include "base/machine.h"
#include "base/thread_pool.h"

namespace lamina {
namespace {

thread_local ThreadContext of_this_thread;

int default_thread_count(int processes_on_cores) {
  if (const char* variable = std::getenv("LAMINA_THREADS")) {
    const std::string text = variable;
    int count = 0;
    const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), count);
    if (status != std::errc() || *end != '\0' || count < 1 || count > ThreadPool::max_threads) {
      throw InputError("LAMINA_THREADS is '" + text + "', but must be a whole number from 1 to " +
                       std::to_string(ThreadPool::max_threads) + ".");
    }
    return count;
  }
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  const int cores = std::min(CPU_COUNT(&allowed), cpu_quota().value_or(ThreadPool::max_threads));
  return std::max(cores / processes_on_cores, 1);
}

}  // namespace

std::string Observer::option_name(std::string_view option) const { return "'" + std::string(option) + "'"; }

Context::Context(Observer* observer, int threads) : observer_(observer), thread_count_(threads) {
  if (threads < 0 || threads > ThreadPool::max_threads) {
    throw InputError("The number of threads is " + std::to_string(threads) + ", but must be from 1 to " +
                     std::to_string(ThreadPool::max_threads) + ", or 0 for the default.");
  }
}

Context::~Context() = default;

void Context::tell(Severity severity, const std::string& text) {
  const std::lock_guard lock(message_mutex_);
  observer().on_message(severity, text);
}

int Context::thread_count() {
  if (thread_count_ == 0) thread_count_ = default_thread_count(processes_on_cores_);
  return thread_count_;
}

ThreadPool& Context::pool() {
  std::call_once(pool_started_, [this] { pool_ = std::make_unique<ThreadPool>(thread_count() - 1); });
  return *pool_;
}

void Context::share_machine(int processes_on_cores, int processes_in_memory) {
  processes_on_cores_ = processes_on_cores;
  processes_in_memory_ = processes_in_memory;
}

ThreadContext& thread_context() {
  if (of_this_thread.context == nullptr) {
    thread_local Context silent;
    of_this_thread.context = &silent;
  }
  return of_this_thread;
}

ContextScope::ContextScope(const ThreadContext& entered) : previous_(std::exchange(of_this_thread, entered)) {}

ContextScope::~ContextScope() { of_this_thread = previous_; }

void stop_if_cancelled() {
  if (current_context().is_cancelled()) throw Cancelled("");
}

}  // namespace lamina
