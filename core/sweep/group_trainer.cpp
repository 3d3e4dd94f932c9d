#include "sweep/group_trainer.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "base/context.h"
#include "base/stopwatch.h"
#include "sweep/halving.h"

namespace lamina {
namespace {

GroupUpdate progress_of(const Group& group, const Trainer& trainer) {
  const Recipe& recipe = group.front()->recipe;
  const auto all_steps = static_cast<double>(recipe.epochs * recipe.steps_per_epoch);
  GroupUpdate update;
  for (int i = 0; i < std::ssize(group); ++i) {
    const TrialProgress& progress = trainer.progress(i);
    const bool is_running = progress.status == TrialStatus::running;
    update.fits.push_back({group[i]->index,
                           {progress.epochs(), is_running ? static_cast<double>(progress.steps) / all_steps : 1,
                            progress.status == TrialStatus::diverged ? HUGE_VAL : progress.best_loss()}});
  }
  return update;
}

GroupUpdate states_of(const Group& group, Trainer& trainer, double seconds) {
  GroupUpdate update{.kind = GroupUpdate::Kind::snapshot, .seconds = seconds};
  for (int i = 0; i < std::ssize(group); ++i)
    update.fits.push_back({.index = group[i]->index, .state = std::make_shared<TrialState>(trainer.state(i))});
  return update;
}

}  // namespace

void GroupTrainer::start(std::vector<Group> groups, std::int64_t rung) {
  auto train_all = [this, rung, groups = std::move(groups)] {
    const auto train_unless_stopping = [&](const Group& group) {
      if (!stopping_) guard([&] { train(group, rung); });
    };
    guard([&] { run_side_by_side(device_, groups, train_unless_stopping); });
  };
  training_ = std::async(std::launch::async, in_this_context(std::move(train_all)));
}

bool GroupTrainer::wait_for(double seconds) const {
  return training_.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready;
}

void GroupTrainer::guard(const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    const std::lock_guard lock(failure_mutex_);
    if (!failure_) failure_ = std::current_exception();
    stop();
  }
}

void GroupTrainer::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

/// A single model that is too large for the idle device fails by itself. Any other lack of memory stops the sweep.
std::string GroupTrainer::why_it_never_fits(const Group& group) const {
  const std::int64_t bytes = group.size() == 1 ? explain(device_, group).bytes : 0;
  if (bytes <= free_at_start_) return "";
  return fmt::format("It needs {} bytes, which is more memory than the device had free.", bytes);
}

std::unique_ptr<Trainer> GroupTrainer::make_trainer(const Group& group) const {
  std::vector<TrialState> states;
  for (const PlannedFit* fit : group) {
    if (const auto state = callbacks_.state_of(fit->index)) states.push_back(*state);
  }
  return std::make_unique<Trainer>(device_, recipes_of(group), *group.front()->data, states);
}

void GroupTrainer::train(const Group& group, std::int64_t rung) const {
  const Recipe& recipe = group.front()->recipe;
  Stopwatch since_snapshot;
  GroupUpdate update{GroupUpdate::Kind::scored};
  if (const std::string why = why_it_never_fits(group); !why.empty()) {
    update.fits.push_back({.index = group.front()->index, .record = {.status = FitStatus::failed, .error = why}});
    return callbacks_.report(std::move(update));
  }
  std::unique_ptr<Trainer> trainer = make_trainer(group);
  const std::int64_t last_epoch = last_epoch_of(rung, recipe.epochs, settings_);
  while (trainer->advance(last_epoch, std::min(slice_seconds, recipe.checkpoint_seconds))) {
    callbacks_.report(progress_of(group, *trainer));
    const bool stops = stopping_;
    if (stops || since_snapshot.seconds() >= recipe.checkpoint_seconds)
      callbacks_.report(states_of(group, *trainer, since_snapshot.lap()));
    if (stops) return;
  }
  update.work.groups = 1;
  if (trainer->timing().steps > 0)
    update.work = {1, std::ssize(group), trainer->timing(), explain(device_, group).path};
  std::vector<Outcome> outcomes = score_group(device_, group, std::move(trainer), settings_);
  for (std::size_t i = 0; i < group.size(); ++i)
    update.fits.push_back({group[i]->index, {}, std::move(outcomes[i].record), std::move(outcomes[i].state)});
  update.seconds = since_snapshot.seconds();
  callbacks_.report(std::move(update));
}

}  // namespace lamina
