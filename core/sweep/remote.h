#pragma once

// A sweep's other ranks. Rank 0 keeps the search and makes every choice, and they only train the groups that it sends.

#include <map>
#include <set>

#include "ranks/ranks.h"
#include "sweep/group_trainer.h"

namespace lamina {

/// What one rank is to train in one rung.
struct Assignment {
  std::int64_t rung = 0;
  /// The indices of each group's fits.
  std::vector<std::vector<std::int64_t>> groups = {};
  /// By trial.
  std::map<std::int64_t, Coordinates> points = {};
  /// By fit, for those that have trained before.
  std::map<std::int64_t, std::shared_ptr<const TrialState>> states = {};
};

/// Rank 0's side.
class RemoteTrainers {
 public:
  /// `ranks` may be null.
  explicit RemoteTrainers(Ranks* ranks) : ranks_(ranks) {}

  /// The number of ranks, rank 0 included.
  int count() const { return ranks_ != nullptr ? ranks_->count : 1; }

  void assign(int rank, Assignment assignment);
  bool are_busy() const { return !busy_.empty(); }

  /// Passes on the updates that have come. A rank's failure is thrown here.
  void collect(const std::function<void(GroupUpdate)>& report);

  /// As `GroupTrainer::stop`. They are busy until they have sent a snapshot of each group.
  void stop();
  /// Lets `serve_sweep` return.
  void dismiss();

 private:
  Ranks* ranks_;
  std::set<int> busy_;
  bool stopping_ = false;
};

/// The side of every other rank. Returns when the search is over.
void serve_sweep(Study& study, Device& device, Ranks& ranks);

/// How long a rank sleeps between two looks for messages.
inline constexpr double poll_seconds = 0.002;

}  // namespace lamina
