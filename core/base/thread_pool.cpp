#include "base/thread_pool.h"

#include <unistd.h>

#include <chrono>
#include <tuple>
#include <utility>

namespace lamina {
namespace {

// A training step hands out work every few microseconds, and waking a sleeping thread takes longer than that.
constexpr auto spin_time = std::chrono::microseconds(100);

template <class T> void wait_for_change(const std::atomic<T>& value, T old) {
  const auto start = std::chrono::steady_clock::now();
  while (value.load() == old) {
    if (std::chrono::steady_clock::now() - start > spin_time) value.wait(old);
  }
}

}  // namespace

ThreadPool::ThreadPool(int workers) : process_(getpid()) {
  try {
    for (int i = 0; i < workers; ++i) workers_->emplace_back([this] { serve(); });
  } catch (...) {
    end_workers();
    throw;
  }
}

ThreadPool::~ThreadPool() {
  // In a forked process the handles name threads that do not exist, so they can be neither joined nor destroyed.
  if (getpid() != process_) std::ignore = workers_.release();
  if (workers_) end_workers();
}

bool ThreadPool::try_run(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  if (is_busy_.exchange(true)) return false;
  task_ = &task;
  count_ = count;
  unfinished_ = count;
  untaken_ = count;
  ++round_;
  round_.notify_all();
  drain();
  for (auto left = unfinished_.load(); left != 0; left = unfinished_.load()) wait_for_change(unfinished_, left);
  const auto failure = std::exchange(failure_, nullptr);
  is_busy_ = false;
  if (failure) std::rethrow_exception(failure);
  return true;
}

void ThreadPool::serve() {
  for (unsigned round = round_; !is_ending_; round = round_) {
    drain();
    wait_for_change(round_, round);
  }
}

void ThreadPool::drain() {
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

void ThreadPool::end_workers() {
  is_ending_ = true;
  ++round_;
  round_.notify_all();
  for (std::thread& worker : *workers_) worker.join();
}

}  // namespace lamina
