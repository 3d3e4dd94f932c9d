#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "base/error.h"

namespace lamina {
namespace {

constexpr int max_threads = 1024;

// A training step hands out work every few microseconds, and waking a sleeping thread takes longer than that.
constexpr auto spin_time = std::chrono::microseconds(100);

template <class T> void wait_for_change(const std::atomic<T>& value, T old) {
  const auto start = std::chrono::steady_clock::now();
  while (value.load() == old) {
    if (std::chrono::steady_clock::now() - start > spin_time) value.wait(old);
  }
}

/// The caller works too, and waits only for tasks that were taken, so a descheduled worker stalls nothing.
class Pool {
 public:
  explicit Pool(int workers) {
    for (int i = 0; i < workers; ++i) std::thread([this] { serve(); }).detach();
  }

  bool try_run(std::int64_t count, const std::function<void(std::int64_t)>& task) {
    if (busy_.exchange(true)) return false;
    task_ = &task;
    count_ = count;
    unfinished_ = count;
    untaken_ = count;
    ++round_;
    round_.notify_all();
    drain();
    for (auto left = unfinished_.load(); left != 0; left = unfinished_.load()) wait_for_change(unfinished_, left);
    const auto failure = std::exchange(failure_, nullptr);
    busy_ = false;
    if (failure) std::rethrow_exception(failure);
    return true;
  }

 private:
  [[noreturn]] void serve() {
    for (;;) {
      const unsigned round = round_;
      drain();
      wait_for_change(round_, round);
    }
  }

  void drain() {
    for (auto left = untaken_.load(); left > 0; left = untaken_.load()) {
      if (!untaken_.compare_exchange_weak(left, left - 1)) continue;
      try {
        (*task_)(count_ - left);
      } catch (...) {
        const std::lock_guard lock(failure_mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      if (--unfinished_ == 0) unfinished_.notify_one();
    }
  }

  const std::function<void(std::int64_t)>* task_ = nullptr;
  std::int64_t count_ = 0;
  std::atomic<std::int64_t> untaken_ = 0;
  std::atomic<std::int64_t> unfinished_ = 0;
  std::atomic<unsigned> round_ = 0;
  std::atomic<bool> busy_ = false;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
};

int processes_on_cores = 1;

int choose_thread_count() {
  if (const char* variable = std::getenv("LAMINA_THREADS")) {
    const std::string text = variable;
    int count = 0;
    const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), count);
    if (status != std::errc() || *end != '\0' || count < 1 || count > max_threads) {
      throw InputError("LAMINA_THREADS is '" + text + "', but must be a whole number from 1 to " +
                       std::to_string(max_threads) + ".");
    }
    return count;
  }
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? std::max(CPU_COUNT(&allowed) / processes_on_cores, 1)
                                                             : 1;
}

}  // namespace

int thread_count() {
  static const int count = choose_thread_count();
  return count;
}

void share_cores_between(int processes) { processes_on_cores = processes; }

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  if (count > 1 && thread_count() > 1) {
    // Never destroyed: its workers run until the process ends.
    static auto* const pool = new Pool(thread_count() - 1);
    if (pool->try_run(count, task)) return;
  }
  for (std::int64_t i = 0; i < count; ++i) task(i);
}

}  // namespace lamina
