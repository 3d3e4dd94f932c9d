#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <future>
#include <mutex>
#include <vector>

#include "sweep/scoring.h"

namespace lamina {

/// A fit that is training now.
struct LiveFit {
  std::int64_t epochs = 0;
  double share_done = 0;
  /// On the validation rows, and infinite before the first validation.
  double best_loss = 0;
};

/// How the groups were trained, for the summary.
struct SearchWork {
  std::int64_t groups = 0;
  /// The size of the largest group that was timed, the time of a step of all its trials, and its path.
  std::int64_t timed_fits = 0;
  StepTiming timing;
  std::string path;
};

/// What a `GroupTrainer` reports of one group.
struct GroupUpdate {
  enum class Kind {
    /// Each fit has its `live`.
    progress,
    /// Each fit has the state from which it can go on.
    snapshot,
    /// The rung is over, and each fit has its outcome.
    scored,
  };
  struct Item {
    std::int64_t index = 0;
    LiveFit live = {};
    FitRecord record = {};
    std::shared_ptr<const TrialState> state = {};
  };

  Kind kind = Kind::progress;
  std::vector<Item> fits = {};
  /// The time since the group's last snapshot.
  double seconds = 0;
  SearchWork work = {};
};

/// Trains groups on one device, in the background. It knows nothing of the search, so any rank can have one.
class GroupTrainer {
 public:
  /// Both are called from several threads. `state_of` gives a fit's saved state, or null where it starts afresh.
  struct Callbacks {
    std::function<std::shared_ptr<const TrialState>(std::int64_t fit)> state_of;
    std::function<void(GroupUpdate)> report;
  };

  GroupTrainer(Device& device, const SweepSettings& settings, Callbacks callbacks)
      : device_(device), settings_(settings), callbacks_(std::move(callbacks)), free_at_start_(device.free_bytes()) {}

  /// Takes each group to the end of `rung`. The last call's groups must have ended.
  void start(std::vector<Group> groups, std::int64_t rung);
  /// Returns whether all groups have ended.
  bool wait_for(double seconds) const;

  /// Takes a snapshot of each group in training, and starts no more.
  void stop() { stopping_ = true; }
  bool is_stopping() const { return stopping_; }

  /// An exception from `work` stops the training, and the first is kept.
  void guard(const std::function<void()>& work);
  /// Throws the exception that `guard` kept, if any. Call it once all groups have ended.
  void rethrow_failure() const;

 private:
  std::string why_it_never_fits(const Group& group) const;
  std::unique_ptr<Trainer> make_trainer(const Group& group) const;
  void train(const Group& group, std::int64_t rung) const;

  Device& device_;
  const SweepSettings& settings_;
  Callbacks callbacks_;
  std::int64_t free_at_start_;
  std::atomic<bool> stopping_ = false;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::future<void> training_;
};

}  // namespace lamina
