#include "sweep/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <future>

#include "base/parallel.h"
#include "base/stopwatch.h"
#include "sweep/sampler.h"
#include "sweep/tpe.h"

namespace lamina {
namespace {

constexpr double slice_seconds = 0.1;

/// Halving cuts the trials to a third twice: after a ninth of their epochs, and after a third.
constexpr std::int64_t halving_factor = 3;
constexpr std::int64_t halving_rungs = 3;

std::int64_t rung_count(const SweepSettings& settings) { return settings.halving ? halving_rungs : 1; }

std::int64_t cut(std::int64_t count) { return (count + halving_factor - 1) / halving_factor; }

std::int64_t last_epoch_of(std::int64_t rung, const Recipe& recipe, const SweepSettings& settings) {
  std::int64_t epochs = recipe.epochs;
  while (++rung < rung_count(settings)) epochs = cut(epochs);
  return epochs;
}

}  // namespace

std::vector<Coordinates> round_points(const SweepSettings& settings, const Ledger& ledger, std::int64_t first) {
  const std::int64_t count = std::min(settings.round_size, settings.trials - first);
  if (settings.method == SweepSettings::Method::tpe) {
    std::vector<std::span<const double>> ranked;
    for (const Standing& standing : ledger.ranking(first)) ranked.push_back(ledger.point(standing.trial));
    return tpe_points(settings.space, settings.seed, ranked, count);
  }
  std::vector<Coordinates> points;
  for (std::int64_t trial = first; trial < first + count; ++trial) {
    points.push_back(settings.method == SweepSettings::Method::grid
                         ? grid_point(settings.space, trial)
                         : random_point(settings.space, settings.seed, trial));
  }
  return points;
}

std::int64_t SearchState::fits_done(const SweepSettings& settings) const {
  std::int64_t done = chosen * settings.fits_per_trial();
  for (std::int64_t trial = round_start; trial < chosen; ++trial) done -= ledger.standing(trial).pending;
  return done;
}

bool Search::run(const Watcher& watch) {
  while (state_.round_start < settings().trials) {
    if (state_.chosen == state_.round_start) choose_points();
    prepare_round();
    while (state_.rungs < rung_count(settings())) {
      train_groups(waiting_groups(), watch);
      if (failure_) std::rethrow_exception(failure_);
      if (stopping_) return false;
      if (++state_.rungs < rung_count(settings())) halve();
    }
    state_.round_start = state_.chosen;
    state_.rungs = 0;
  }
  return true;
}

void Search::choose_points() {
  for (const Coordinates& point : round_points(settings(), state_.ledger, state_.chosen)) {
    state_.ledger.set_point(state_.chosen++, point);
  }
}

void Search::prepare_round() {
  round_.clear();
  parallel_for(state_.chosen - state_.round_start, [&](std::int64_t i) {
    const std::int64_t trial = state_.round_start + i;
    try {
      std::vector<Fit> fits = study_.prepare(trial, state_.ledger.point(trial));
      const std::lock_guard lock(mutex_);
      for (Fit& fit : fits) {
        const std::int64_t index = fit.index;
        round_[index] = std::make_shared<const Fit>(std::move(fit));
      }
    } catch (const InputError& error) {
      const std::lock_guard lock(mutex_);
      for (std::int64_t fit = 0; fit < settings().fits_per_trial(); ++fit) {
        state_.ledger.set_record(trial * settings().fits_per_trial() + fit,
                                 {.status = FitStatus::failed, .error = error.what()});
      }
    }
  });
  study_.drop_unused_data();
}

/// The groups are recorded, so that a resumed sweep trains each fit beside the same others, by the same kernels.
std::vector<Group> Search::waiting_groups() {
  std::map<std::int64_t, Group> recorded;
  for (const auto& [index, fit] : round_) {
    const FitRecord record = state_.ledger.record(index);
    if (record.status == FitStatus::pending && record.rungs == state_.rungs)
      recorded[record.group].push_back(fit.get());
  }
  std::vector<Group> groups;
  if (!recorded.contains(FitRecord::no_group)) {
    for (auto& [number, group] : recorded) groups.push_back(std::move(group));
    return groups;
  }
  groups = spread_over_cores(device_, form_groups(device_, recorded.at(FitRecord::no_group)));
  for (const Group& group : groups) {
    for (const Fit* fit : group) {
      FitRecord record = state_.ledger.record(fit->index);
      record.group = group.front()->index;
      state_.ledger.set_record(fit->index, record);
    }
  }
  return groups;
}

void Search::train_groups(std::vector<Group> groups, const Watcher& watch) {
  const auto guarded = [&](const std::function<void()>& work) {
    try {
      if (!stopping_) work();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      stopping_ = true;
    }
  };
  std::future<void> training = std::async(std::launch::async, [&] {
    run_side_by_side(device_, std::move(groups), [&](const Group& group) { guarded([&] { train_group(group); }); });
  });
  do {
    guarded([&] { consult(watch); });
  } while (training.wait_for(std::chrono::duration<double>(slice_seconds)) != std::future_status::ready);
  training.get();
}

void Search::consult(const Watcher& watch) {
  const std::lock_guard lock(mutex_);
  if (!watch(live_, changes_)) stopping_ = true;
}

std::unique_ptr<Trainer> Search::make_trainer(const Group& group) {
  std::vector<TrialState> states;
  {
    const std::lock_guard lock(mutex_);
    if (state_.shelf.contains(group.front()->index)) {
      for (const Fit* fit : group) states.push_back(*state_.shelf.at(fit->index).state);
    }
  }
  return std::make_unique<Trainer>(device_, recipes_of(group), *group.front()->data, states);
}

/// A single model that is too large for the idle device fails by itself. Any other lack of memory stops the sweep.
std::string Search::why_it_never_fits(const Group& group) const {
  const std::int64_t bytes = group.size() == 1 ? explain(device_, group).bytes : 0;
  if (bytes <= free_at_start_) return "";
  return fmt::format("It needs {} bytes, which is more memory than the device had free.", bytes);
}

void Search::train_group(const Group& group) {
  const Recipe& recipe = group.front()->recipe;
  const double checkpoint_seconds = recipe.config.at("train").at("checkpoint_seconds").number();
  Stopwatch since_shelving;
  if (const std::string why = why_it_never_fits(group); !why.empty()) {
    return settle(group, {{{.status = FitStatus::failed, .error = why}, nullptr}}, 0);
  }
  std::unique_ptr<Trainer> trainer = make_trainer(group);
  const std::int64_t last_epoch = last_epoch_of(state_.rungs, recipe, settings());
  while (trainer->advance(last_epoch, std::min(slice_seconds, checkpoint_seconds))) {
    show_progress(group, *trainer);
    const bool stops = stopping_;
    if (stops || since_shelving.seconds() >= checkpoint_seconds) shelve(group, *trainer, since_shelving.lap());
    if (stops) return;
  }
  count_work(group, trainer->timing());
  std::vector<Outcome> outcomes = score_group(device_, group, std::move(trainer), settings());
  settle(group, std::move(outcomes), since_shelving.seconds());
}

void Search::count_work(const Group& group, const StepTiming& timing) {
  const std::lock_guard lock(mutex_);
  ++work_.groups;
  if (std::ssize(group) <= work_.timed_fits || timing.steps == 0) return;
  work_ = {work_.groups, std::ssize(group), timing, explain(device_, group).path};
}

void Search::show_progress(const Group& group, const Trainer& trainer) {
  const Recipe& recipe = group.front()->recipe;
  const auto all_steps = static_cast<double>(recipe.epochs * recipe.steps_per_epoch);
  const std::lock_guard lock(mutex_);
  for (int i = 0; i < std::ssize(group); ++i) {
    const TrialProgress& progress = trainer.progress(i);
    const bool is_running = progress.status == TrialStatus::running;
    live_[group[i]->index] = {progress.epochs(), is_running ? static_cast<double>(progress.steps) / all_steps : 1,
                              progress.status == TrialStatus::diverged ? HUGE_VAL : progress.best_loss()};
  }
}

void Search::shelve(const Group& group, Trainer& trainer, double seconds) {
  std::vector<std::shared_ptr<const TrialState>> states;
  for (int i = 0; i < std::ssize(group); ++i) states.push_back(std::make_shared<TrialState>(trainer.state(i)));
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < group.size(); ++i) {
    const std::int64_t index = group[i]->index;
    FitRecord record = state_.ledger.record(index);
    record.seconds += seconds / static_cast<double>(group.size());
    state_.ledger.set_record(index, record);
    state_.shelf[index] = {round_.at(index), states[i]};
  }
  ++changes_;
}

void Search::settle(const Group& group, std::vector<Outcome> outcomes, double seconds) {
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < group.size(); ++i) {
    const std::int64_t index = group[i]->index;
    auto& [record, state] = outcomes[i];
    record.rungs = state_.rungs + 1;
    record.seconds = state_.ledger.record(index).seconds + seconds / static_cast<double>(group.size());
    state_.ledger.set_record(index, record);
    live_.erase(index);
    state_.shelf.erase(index);
    if (state) state_.shelf[index] = {round_.at(index), std::move(state)};
  }
  tidy(state_.shelf, state_.ledger, settings());
  ++changes_;
}

void Search::halve() {
  std::vector<Standing> standings;
  for (std::int64_t trial = state_.round_start; trial < state_.chosen; ++trial) {
    if (const Standing standing = state_.ledger.standing(trial); standing.pending > 0) standings.push_back(standing);
  }
  state_.ledger.rank(standings);
  const std::int64_t kept = std::max(cut(std::ssize(standings)), settings().ensemble_trials());
  for (std::int64_t place = kept; place < std::ssize(standings); ++place) {
    const std::int64_t first = standings[place].trial * settings().fits_per_trial();
    for (std::int64_t fit = first; fit < first + settings().fits_per_trial(); ++fit) {
      FitRecord record = state_.ledger.record(fit);
      if (record.status == FitStatus::pending) record.status = FitStatus::pruned;
      state_.ledger.set_record(fit, record);
    }
  }
  tidy(state_.shelf, state_.ledger, settings());
}

}  // namespace lamina
