#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "sweep/kept_fits.h"
#include "sweep/remote.h"

namespace lamina {

/// All that a sweep has found, and all that it needs to go on.
struct SearchState {
  explicit SearchState(const SweepSettings& settings) : records(settings) {}

  std::int64_t fits_done(const SweepSettings& settings) const;

  TrialRecords records;
  KeptFits kept_fits;
  /// The first trial of the present round, the number of trials whose points are chosen, and the number of the round's
  /// rungs that are done.
  std::int64_t round_start = 0;
  std::int64_t chosen = 0;
  std::int64_t rungs = 0;
};

/// Trains the trials of a study, in rounds. Every choice is made between two rungs, from all of their
/// results, so that none depends on which group ended first.
class Search {
 public:
  /// Sees the search about ten times a second, on the thread of `run`, while the groups wait. `changes` counts the
  /// updates of the state. Returns whether to go on.
  using Watcher = std::function<bool(const std::map<std::int64_t, LiveFit>& live, std::int64_t changes)>;

  /// `ranks` may be null. Otherwise this is rank 0, and the others are in `serve_sweep`.
  Search(Study& study, Device& device, SearchState& state, Ranks* ranks);

  /// Returns false where the watcher stopped it. Then, and after an exception too, the state can be saved and resumed.
  bool run(const Watcher& watch);

  const SearchWork& work() const { return work_; }

 private:
  const SweepSettings& settings() const { return study_.settings(); }
  void choose_points();
  void prepare_round();
  std::vector<Group> waiting_groups();
  void train_groups(std::vector<Group> groups, const Watcher& watch);
  Assignment assignment_of(const std::vector<Group>& groups);
  std::shared_ptr<const TrialState> state_of(std::int64_t fit);
  void take(GroupUpdate update);
  void halve();
  void consult(const Watcher& watch);

  Study& study_;
  Device& device_;
  /// The valid fits of the present round, by index.
  std::map<std::int64_t, std::shared_ptr<const PlannedFit>> round_;

  /// Guards the next four while groups train.
  std::mutex mutex_;
  SearchState& state_;
  std::map<std::int64_t, LiveFit> live_;
  std::int64_t changes_ = 0;
  SearchWork work_;

  RemoteTrainers others_;
  GroupTrainer trainer_;
};

/// The points of the trials from `first` on, one round's worth. `records` holds the trials before them. None
/// repeats an earlier one, so there are fewer where the space runs out.
std::vector<Coordinates> round_points(const SweepSettings& settings, const TrialRecords& records, std::int64_t first);

}  // namespace lamina
