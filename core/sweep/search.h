#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "sweep/scoring.h"
#include "sweep/shelf.h"

namespace lamina {

/// All that a sweep has found, and all that it needs to go on.
struct SearchState {
  explicit SearchState(const SweepSettings& settings) : ledger(settings) {}

  std::int64_t fits_done(const SweepSettings& settings) const;

  Ledger ledger;
  Shelf shelf;
  /// The first trial of the present round, the trials whose points are chosen, and the round's stretches that are done.
  std::int64_t round_start = 0;
  std::int64_t chosen = 0;
  std::int64_t rungs = 0;
};

/// A fit that is training now.
struct LiveFit {
  std::int64_t epochs = 0;
  double share_done = 0;
  /// On the validation rows, and infinite before the first validation.
  double best_loss = 0;
};

/// How this process trained, for the summary.
struct SearchWork {
  std::int64_t groups = 0;
  /// The size of the largest group that was timed, the time of a step of all its trials, and its path.
  std::int64_t timed_fits = 0;
  StepTiming timing;
  std::string path;
};

/// Trains the trials of a study, in rounds. Every choice is made between two stretches of training, from all of their
/// results, so that none depends on which group ended first.
class Search {
 public:
  /// Sees the search about ten times a second, on the thread of `run`, while the groups wait. `changes` counts the
  /// updates of the state. Returns whether to go on.
  using Watcher = std::function<bool(const std::map<std::int64_t, LiveFit>& live, std::int64_t changes)>;

  Search(Study& study, Device& device, SearchState& state)
      : study_(study), device_(device), free_at_start_(device.free_bytes()), state_(state) {}

  /// Returns false where the watcher stopped it. Then, and after an exception too, the state can be saved and resumed.
  bool run(const Watcher& watch);

  const SearchWork& work() const { return work_; }

 private:
  const SweepSettings& settings() const { return study_.settings(); }
  void choose_points();
  void prepare_round();
  std::vector<Group> waiting_groups();
  void train_groups(std::vector<Group> groups, const Watcher& watch);
  std::string why_it_never_fits(const Group& group) const;
  void train_group(const Group& group);
  std::unique_ptr<Trainer> make_trainer(const Group& group);
  void count_work(const Group& group, const StepTiming& timing);
  void show_progress(const Group& group, const Trainer& trainer);
  void shelve(const Group& group, Trainer& trainer, double seconds);
  void settle(const Group& group, std::vector<Outcome> outcomes, double seconds);
  void halve();
  void consult(const Watcher& watch);

  Study& study_;
  Device& device_;
  std::int64_t free_at_start_;
  /// The valid fits of the present round, by index.
  std::map<std::int64_t, std::shared_ptr<const Fit>> round_;
  std::atomic<bool> stopping_ = false;

  /// Guards all below while groups train.
  std::mutex mutex_;
  SearchState& state_;
  std::map<std::int64_t, LiveFit> live_;
  std::int64_t changes_ = 0;
  SearchWork work_;
  std::exception_ptr failure_;
};

/// The points of the trials from `first` on, one round's worth. The ledger holds the trials before them.
std::vector<Coordinates> round_points(const SweepSettings& settings, const Ledger& ledger, std::int64_t first);

}  // namespace lamina
