#include "sweep/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/log.h"
#include "base/parallel.h"
#include "base/stopwatch.h"
#include "sweep/halving.h"
#include "sweep/sampler.h"
#include "sweep/tpe.h"

namespace lamina {
namespace {

constexpr double watch_seconds = 0.1;

std::vector<Coordinates> proposed_points(const SweepSettings& settings, const TrialRecords& records,
                                         std::int64_t first) {
  const std::int64_t count = std::min(settings.round_size, settings.trials - first);
  if (settings.method == SweepSettings::Method::tpe) {
    std::vector<std::span<const double>> ranked;
    for (const Standing& standing : records.ranking(first)) ranked.push_back(records.point(standing.trial));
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

/// Fits mostly end in order, so the search for a pending one starts from a trial's last.
bool ends_a_trial(const GroupUpdate& update, const TrialRecords& records, const SweepSettings& settings) {
  std::int64_t trial = -1;
  for (const GroupUpdate::Item& item : update.fits) {
    if (settings.trial_of(item.index) == trial) continue;
    trial = settings.trial_of(item.index);
    const std::int64_t first = trial * settings.fits_per_trial();
    std::int64_t fit = first + settings.fits_per_trial() - 1;
    while (fit >= first && records.record(fit).status != FitStatus::pending) --fit;
    if (fit < first) return true;
  }
  return false;
}

}  // namespace

std::vector<Coordinates> round_points(const SweepSettings& settings, const TrialRecords& records, std::int64_t first) {
  std::vector<Coordinates> points = proposed_points(settings, records, first);
  if (settings.method == SweepSettings::Method::grid) return points;
  UntriedPoints untried(settings.space, settings.seed);
  for (std::int64_t trial = 0; trial < first; ++trial) untried.take(records.point(trial));
  for (std::size_t i = 0; i < points.size(); ++i) {
    const std::optional<Coordinates> fresh = untried.near(points[i], first + static_cast<std::int64_t>(i));
    fresh ? void(points[i] = *fresh) : points.resize(i);
  }
  return points;
}

std::int64_t SearchState::fits_done(const SweepSettings& settings) const {
  std::int64_t done = chosen * settings.fits_per_trial();
  for (std::int64_t trial = round_start; trial < chosen; ++trial) done -= records.standing(trial).pending;
  return done;
}

Search::Search(Study& study, Device& device, SearchState& state, Ranks* ranks)
    : study_(study),
      device_(device),
      state_(state),
      others_(ranks),
      trainer_(device, study.settings(),
               {[this](std::int64_t fit) { return state_of(fit); },
                [this](GroupUpdate update) { take(std::move(update)); }}) {}

bool Search::run(const Watcher& watch) {
  const Stopwatch clock;
  for (bool is_first = true; state_.round_start < settings().trials; is_first = false) {
    if (!is_first && clock.seconds() >= settings().max_seconds) {
      notice(fmt::format("sweep.max_seconds ends the sweep after {} of {} trials. Resuming it goes on from there.",
                         state_.chosen, settings().trials));
      break;
    }
    if (state_.chosen == state_.round_start) choose_points();
    if (state_.chosen == state_.round_start) {
      notice(
          fmt::format("The sweep ends after {} trials, since it has tried every point of its space.", state_.chosen));
      break;
    }
    prepare_round();
    while (state_.rungs < rung_count(settings())) {
      train_groups(waiting_groups(), watch);
      trainer_.rethrow_failure();
      if (trainer_.is_stopping()) return false;
      if (++state_.rungs < rung_count(settings())) halve();
    }
    state_.round_start = state_.chosen;
    state_.rungs = 0;
  }
  others_.dismiss();
  return true;
}

void Search::choose_points() {
  for (const Coordinates& point : round_points(settings(), state_.records, state_.chosen)) {
    state_.records.set_point(state_.chosen++, point);
  }
}

void Search::prepare_round() {
  round_.clear();
  parallel_for(state_.chosen - state_.round_start, [&](std::int64_t i) {
    const std::int64_t trial = state_.round_start + i;
    try {
      std::vector<PlannedFit> fits = study_.prepare(trial, state_.records.point(trial));
      const std::lock_guard lock(mutex_);
      for (PlannedFit& fit : fits) {
        const std::int64_t index = fit.index;
        round_[index] = std::make_shared<const PlannedFit>(std::move(fit));
      }
    } catch (const InputError& error) {
      const std::lock_guard lock(mutex_);
      for (std::int64_t fit = 0; fit < settings().fits_per_trial(); ++fit) {
        state_.records.set_record(trial * settings().fits_per_trial() + fit,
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
    const FitRecord record = state_.records.record(index);
    if (record.status == FitStatus::pending && record.rungs == state_.rungs)
      recorded[record.group].push_back(fit.get());
  }
  std::vector<Group> groups;
  if (!recorded.contains(FitRecord::no_group)) {
    for (auto& [number, group] : recorded) groups.push_back(std::move(group));
    return groups;
  }
  groups = spread_out(device_, form_groups(device_, recorded.at(FitRecord::no_group)), others_.count());
  for (const Group& group : groups) {
    for (const PlannedFit* fit : group) {
      FitRecord record = state_.records.record(fit->index);
      record.group = group.front()->index;
      state_.records.set_record(fit->index, record);
    }
  }
  return groups;
}

void Search::train_groups(std::vector<Group> groups, const Watcher& watch) {
  std::vector<std::vector<Group>> shares = assign_to_ranks(std::move(groups), others_.count());
  for (int rank = 1; rank < others_.count(); ++rank) {
    if (!shares[rank].empty()) others_.assign(rank, assignment_of(shares[rank]));
  }
  trainer_.start(std::move(shares.front()), state_.rungs);
  trainer_.guard([&] { consult(watch); });
  for (Stopwatch since_watching; others_.are_busy() || !trainer_.wait_for(watch_seconds);) {
    if (others_.are_busy()) {
      std::this_thread::sleep_for(std::chrono::duration<double>(poll_seconds));
      trainer_.guard([&] { others_.collect([&](GroupUpdate update) { take(std::move(update)); }); });
    }
    if (trainer_.is_stopping()) others_.stop();
    if (since_watching.seconds() < watch_seconds) continue;
    since_watching.lap();
    trainer_.guard([&] { consult(watch); });
  }
}

Assignment Search::assignment_of(const std::vector<Group>& groups) {
  Assignment assignment{state_.rungs};
  for (const Group& group : groups) {
    std::vector<std::int64_t>& indices = assignment.groups.emplace_back();
    for (const PlannedFit* fit : group) {
      const std::int64_t trial = settings().trial_of(fit->index);
      const std::span<const double> point = state_.records.point(trial);
      indices.push_back(fit->index);
      assignment.points[trial].assign(point.begin(), point.end());
      if (auto state = state_of(fit->index)) assignment.states[fit->index] = std::move(state);
    }
  }
  return assignment;
}

void Search::consult(const Watcher& watch) {
  const std::lock_guard lock(mutex_);
  if (!trainer_.is_stopping() && !watch(live_, changes_)) trainer_.stop();
}

std::shared_ptr<const TrialState> Search::state_of(std::int64_t fit) {
  const std::lock_guard lock(mutex_);
  const auto kept = state_.kept_fits.find(fit);
  return kept != state_.kept_fits.end() ? kept->second.state : nullptr;
}

void Search::take(GroupUpdate update) {
  const std::lock_guard lock(mutex_);
  if (update.kind == GroupUpdate::Kind::progress) {
    for (const GroupUpdate::Item& fit : update.fits) live_[fit.index] = fit.live;
    return;
  }
  const bool is_scored = update.kind == GroupUpdate::Kind::scored;
  for (GroupUpdate::Item& fit : update.fits) {
    const FitRecord before = state_.records.record(fit.index);
    FitRecord record = is_scored ? fit.record : before;
    record.rungs = state_.rungs + (is_scored ? 1 : 0);
    record.seconds = before.seconds + update.seconds / static_cast<double>(update.fits.size());
    state_.records.set_record(fit.index, record);
    if (is_scored) live_.erase(fit.index);
    state_.kept_fits.erase(fit.index);
    if (fit.state) state_.kept_fits[fit.index] = {round_.at(fit.index), std::move(fit.state)};
  }
  if (is_scored && ends_a_trial(update, state_.records, settings()))
    drop_unneeded_fits(state_.kept_fits, state_.records, settings());
  update.work.groups += work_.groups;
  if (update.work.timed_fits > work_.timed_fits) work_ = update.work;
  work_.groups = update.work.groups;
  ++changes_;
}

void Search::halve() {
  std::vector<Standing> standings;
  for (std::int64_t trial = state_.round_start; trial < state_.chosen; ++trial) {
    if (const Standing standing = state_.records.standing(trial); standing.pending > 0) standings.push_back(standing);
  }
  state_.records.rank(standings);
  const std::int64_t kept = std::max(after_cut(std::ssize(standings)), settings().ensemble_trials());
  for (std::int64_t place = kept; place < std::ssize(standings); ++place) {
    const std::int64_t first = standings[place].trial * settings().fits_per_trial();
    for (std::int64_t fit = first; fit < first + settings().fits_per_trial(); ++fit) {
      FitRecord record = state_.records.record(fit);
      if (record.status == FitStatus::pending) record.status = FitStatus::pruned;
      state_.records.set_record(fit, record);
    }
  }
  drop_unneeded_fits(state_.kept_fits, state_.records, settings());
}

}  // namespace lamina
