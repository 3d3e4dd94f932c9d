#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace lamina {

/// Worker threads that take numbered tasks. The calling thread takes tasks too, and waits only for those that a worker
/// has begun. So a descheduled worker stalls nothing, and a forked process, which has none of the workers, runs every
/// task on the calling thread.
class ThreadPool {
 public:
  static constexpr int max_threads = 1024;

  explicit ThreadPool(int workers);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  /// Calls `task(i)` for each i below `count`, and rethrows the first exception. Where the pool is busy, it calls
  /// nothing and returns false.
  bool try_run(std::int64_t count, const std::function<void(std::int64_t)>& task);

 private:
  void serve();
  void drain();
  void end_workers();

  const std::function<void(std::int64_t)>* task_ = nullptr;
  std::int64_t count_ = 0;
  std::atomic<std::int64_t> untaken_ = 0;
  std::atomic<std::int64_t> unfinished_ = 0;
  std::atomic<unsigned> round_ = 0;
  std::atomic<bool> is_busy_ = false;
  std::atomic<bool> is_ending_ = false;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  pid_t process_;
  std::unique_ptr<std::vector<std::thread>> workers_ = std::make_unique<std::vector<std::thread>>();
};

}  // namespace lamina
