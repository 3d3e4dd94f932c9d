#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lamina {

class ThreadPool;

enum class Severity { notice, warning };

/// How far a long piece of work has come.
struct Progress {
  /// From 0 to 1. A resumed run starts above 0.
  double share_done = 0;
  /// One line, such as "epoch 3/50  loss 0.41".
  std::string text;
  /// Further whole lines, such as a sweep's best trials.
  std::string details = {};
};

/// The core's only way to its user: the runner's terminal, or the callbacks of a program. This base class ignores all
/// that it is told. Its functions may be called on any thread.
class Observer {
 public:
  virtual ~Observer() = default;

  /// A context never makes two of these calls at once.
  virtual void on_message(Severity /*severity*/, const std::string& /*text*/) {}

  /// The thread that started the work asks this about ten times a second, and calls `on_progress` only if it is true.
  virtual bool wants_progress() { return false; }
  virtual void on_progress(const Progress& /*progress*/) {}

  /// Says whether ending the process now would lose work that a cancellation would save.
  virtual void on_unsaved_work(bool /*exists*/) {}

  /// A reason to stop besides `Context::cancel`, such as a signal.
  virtual bool wants_to_stop() { return false; }

  /// How this front end's user spells an option that is no key of the config: "out" is "--out" to the runner.
  virtual std::string option_name(std::string_view option) const;
};

/// Work that stopped because it was asked to. The message says what was saved, and may be empty.
class Cancelled : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The state that each user of the core has for itself: threads, messages, progress, cancellation and plugin folders.
/// `parallel_for`, `notice` and `warn` act on the context that a `ContextScope` has given to the calling thread.
class Context {
 public:
  /// The observer must outlive the context. With 0 `threads`, LAMINA_THREADS or the number of cores decides.
  explicit Context(Observer* observer = nullptr, int threads = 0);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  Observer& observer() { return observer_ != nullptr ? *observer_ : nobody_; }
  void tell(Severity severity, const std::string& text);

  /// Includes the calling thread. The others start at the first work that needs them, and end with the context.
  int thread_count();
  ThreadPool& pool();

  /// Limits this context to its share of the cores and memory that so many processes use. Call it before any work.
  void share_machine(int processes_on_cores, int processes_in_memory);
  int processes_in_memory() const { return processes_in_memory_; }

  /// Asks the work in this context to stop soon, or withdraws that request. It is safe in a signal handler.
  void cancel(bool is_cancelled = true) { is_cancelled_ = is_cancelled; }
  bool is_cancelled() { return is_cancelled_ || observer().wants_to_stop(); }

  /// Every registry loads the libraries in these, after the built-in ones and those of LAMINA_PLUGIN_PATH.
  std::vector<std::filesystem::path> plugin_folders;

 private:
  Observer nobody_;
  Observer* observer_;
  std::mutex message_mutex_;
  std::atomic<int> thread_count_;
  int processes_on_cores_ = 1;
  int processes_in_memory_ = 1;
  std::atomic<bool> is_cancelled_ = false;
  std::once_flag pool_started_;
  std::unique_ptr<ThreadPool> pool_;
};

/// A thread's context, and which of its messages a `Silence` is dropping.
struct ThreadContext {
  Context* context = nullptr;
  bool drops_notices = false;
  bool drops_warnings = false;
};

/// That of the calling thread. A thread that was given none has a silent context of its own, with default settings.
ThreadContext& thread_context();

inline Context& current_context() { return *thread_context().context; }

/// Gives the calling thread a context until the end of the scope.
class ContextScope {
 public:
  explicit ContextScope(const ThreadContext& entered);
  explicit ContextScope(Context& context) : ContextScope(ThreadContext{&context}) {}
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  ThreadContext previous_;
};

/// Wraps the body of a new thread, so that it works in the context of the thread that starts it.
template <class Body> auto in_this_context(Body body) {
  return [starter = thread_context(), body = std::move(body)]() mutable {
    const ContextScope scope(starter);
    return body();
  };
}

/// Throws `Cancelled` if the current context has been cancelled. Call it only where there is no work to save first.
void stop_if_cancelled();

}  // namespace lamina
