#include "train/trainer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/stopwatch.h"
#include "cpu/cpu_device.h"
#include "model/sharing.h"
#include "ranks/ranks.h"
#include "ranks/wire.h"
#include "table/file_stamp.h"
#include "train/decisions.h"
#include "train/pretraining.h"
#include "train/starting_weights.h"

namespace lamina {
namespace {

/// Bounds the host memory of one call of the engine.
constexpr std::int64_t max_rates_per_call = 1 << 18;
/// A call that was quick by luck must not make the next one very long.
constexpr double max_growth_per_call = 64;
/// A loss turns NaN a step or two after the first bad value arises.
constexpr std::int64_t steps_to_inspect = 4;

}  // namespace

Trainer::Trainer(Device& device, std::vector<Recipe> recipes, const Dataset& data, std::span<const TrialState> states)
    : device_(device),
      recipes_(std::move(recipes)),
      job_(joint_job(recipes_)),
      train_(data.train.samples),
      validates_(data.validation.count() > 0),
      engine_(device.make_engine(job_, train_, validates_ ? data.validation.samples : nullptr)),
      progress_(recipes_.size()) {
  for (int trial = 0; trial < trials(); ++trial) {
    has_own_schedule_.push_back(trial == 0 || recipes_[trial].schedule != recipes_[trial - 1].schedule ? 1 : 0);
    plateaus_.emplace_back(recipes_[trial].config.at("schedule"), recipes_[trial].rates.lr);
  }
  if (std::ranges::any_of(recipes_, [](const Recipe& recipe) { return !recipe.monitor.metric.empty(); })) {
    monitored_.validation = data.validation;
    monitored_.preprocessing = data.preprocessing;
  }
  if (!states.empty()) {
    restore(states);
    return;
  }
  if (job_.ranks != nullptr) {
    start_from_leader(device, data);
    return;
  }
  for (int trial = 0; trial < trials(); ++trial) start(trial, device, data);
}

void Trainer::start_from_leader(Device& device, const Dataset& data) {
  std::string bytes;
  if (job_.ranks->leads()) {
    start(0, device, data);
    bytes = packed(engine_->read(0, Slot::weights));
  }
  job_.ranks->broadcast(bytes);
  engine_->write(0, Slot::weights, unpacked<Weights>(bytes));
}

double Trainer::agreed(double number) const { return job_.ranks != nullptr ? job_.ranks->agree(number) : number; }

void Trainer::start(int trial, Device& device, const Dataset& data) {
  const StartingWeights given = read_starting_weights(recipes_[trial], data.preprocessing);
  const bool pretrains = !recipes_[trial].config.at("pretrain").is_null();
  if (given.empty() && !pretrains) return;
  Weights weights = engine_->read(trial, Slot::weights);
  for (const auto& [tensor, values] : given) weights[tensor] = values;
  // Where that diverges, the trial's first step finds it out, so that it touches no other trial of a sweep.
  if (pretrains) pretraining_failure_ = pretrain(device, recipes_[trial], *train_, weights, trials() == 1);
  copy_shared(job_.model(), weights);
  engine_->write(trial, Slot::weights, weights);
}

void Trainer::restore(std::span<const TrialState> states) {
  for (int trial = 0; trial < trials(); ++trial) {
    for (const auto& [slot, values] : states[trial].slots) engine_->write(trial, slot, values);
    progress_[trial] = states[trial].progress;
    for (const EpochRecord& epoch : progress_[trial].history) {
      if (epoch.was_validated()) observe(trial, epoch, &epoch - progress_[trial].history.data() + 1);
    }
    // More epochs or more patience may let a trial go on that had ended.
    if (progress_[trial].status == TrialStatus::diverged) continue;
    update_status(trial);
    step_ = std::max(step_, progress_[trial].steps);
  }
  for (const TrialProgress& progress : progress_) {
    if (progress.status == TrialStatus::running && progress.steps != step_) {
      throw RunError("Trials that stand at different steps cannot train as one job.");
    }
  }
}

bool Trainer::is_running() const {
  return std::ranges::find(progress_, TrialStatus::running, &TrialProgress::status) != progress_.end();
}

std::int64_t Trainer::next_validation_step() const {
  const std::int64_t last = common_recipe().epochs * common_recipe().steps_per_epoch;
  const std::int64_t period = common_recipe().validate_every * common_recipe().steps_per_epoch;
  return validates_ ? std::min(last, (step_ / period + 1) * period) : last;
}

bool Trainer::advance(std::int64_t until_epoch, double seconds) {
  const std::int64_t end = std::min(until_epoch, common_recipe().epochs) * common_recipe().steps_per_epoch;
  const Stopwatch clock;
  while (step_ < end && is_running()) {
    const std::int64_t validation_step = next_validation_step();
    const Position before{step_, progress_.front().loss_sum, progress_.front().epochs()};
    try {
      train_steps(std::min({steps_per_call_, validation_step - step_, end - step_}), seconds);
      if (step_ == validation_step && validates_ && is_running()) validate();
    } catch (const tables::DataLost&) {
      if (trials() == 1) return_to(before);
      throw;
    }
    if (step_ == validation_step) {
      for (int trial = 0; trial < trials(); ++trial) {
        if (progress_[trial].status == TrialStatus::running) update_status(trial);
      }
    }
    if (agreed(clock.seconds()) >= seconds / 2) break;
  }
  return step_ < end && is_running();
}

void Trainer::return_to(const Position& position) {
  engine_->rewind();
  TrialProgress& progress = progress_.front();
  step_ = progress.steps = position.step;
  progress.loss_sum = position.loss_sum;
  progress.history.resize(position.epochs);
}

void Trainer::train_steps(std::int64_t count, double target_seconds) {
  const Stopwatch clock;
  fill_rates(count);
  if (trials() == 1) engine_->mark();
  const std::vector<double> losses = engine_->train(step_, rates_);
  for (int trial = 0; trial < trials(); ++trial) {
    if (progress_[trial].status == TrialStatus::running) record_losses(trial, losses);
  }
  step_ += count;

  const double seconds = agreed(clock.seconds());
  if (std::exchange(is_warm_, true)) timing_ = {timing_.steps + count, timing_.seconds + seconds};
  if (count == steps_per_call_ || seconds > target_seconds) {
    const double fitting = static_cast<double>(count) * std::min(max_growth_per_call, target_seconds / seconds);
    steps_per_call_ =
        std::max<std::int64_t>(1, std::min<std::int64_t>(std::llround(fitting), max_rates_per_call / trials()));
  }
}

void Trainer::fill_rates(std::int64_t count) {
  rates_.resize(count * trials());
  Rates* next = rates_.data();
  for (std::int64_t step = step_; step < step_ + count; ++step) {
    Adjustment adjustment;
    for (int trial = 0; trial < trials(); ++trial) {
      if (has_own_schedule_[trial] != 0) adjustment = recipes_[trial].schedule.at(step);
      *next++ = adjustment.apply({plateaus_[trial].lr(), recipes_[trial].rates.momentum});
    }
  }
}

void Trainer::record_losses(int trial, std::span<const double> losses) {
  TrialProgress& progress = progress_[trial];
  std::int64_t rows_left = train_->count - step_ % common_recipe().steps_per_epoch * job_.batch_size;
  for (std::size_t i = trial; i < losses.size(); i += trials()) {
    ++progress.steps;
    if (!std::isfinite(losses[i])) {
      progress.status = TrialStatus::diverged;
      return;
    }
    progress.loss_sum += losses[i] * static_cast<double>(std::min(rows_left, job_.batch_size));
    rows_left -= job_.batch_size;
    if (rows_left > 0) continue;
    rows_left = train_->count;
    progress.history.push_back({.train_loss = progress.loss_sum / static_cast<double>(rows_left), .lr = rates_[i].lr});
    progress.loss_sum = 0;
  }
}

void Trainer::monitor() {
  std::vector<Weights> weights;
  for (int trial = 0; trial < trials(); ++trial) weights.push_back(engine_->read(trial, evaluated_slot(job_)));
  const std::vector<Value> metrics = decided_metrics(device_, recipes_, weights, monitored_, monitored_.validation);
  for (int trial = 0; trial < trials(); ++trial) {
    const std::string& name = recipes_[trial].monitor.metric;
    if (progress_[trial].status != TrialStatus::running || name.empty()) continue;
    const Value& value = metric_named(metrics[trial], name);
    progress_[trial].history.back().monitored = agreed(value.is_null() ? NAN : value.number());
  }
}

void Trainer::observe(int trial, const EpochRecord& record, std::int64_t epoch) {
  // The last epoch is validated out of turn, which a run that is later given more epochs must not show.
  if (epoch % common_recipe().validate_every == 0) plateaus_[trial].observe(recipes_[trial].monitor.badness(record));
}

void Trainer::validate() {
  std::vector<double> losses = engine_->validation_loss();
  for (double& loss : losses) loss = agreed(loss);
  if (monitored_.validation.count() > 0) monitor();
  std::vector<int> improved;
  for (int trial = 0; trial < trials(); ++trial) {
    TrialProgress& progress = progress_[trial];
    if (progress.status != TrialStatus::running) continue;
    if (!std::isfinite(losses[trial])) {
      progress.status = TrialStatus::diverged;
      continue;
    }
    progress.history.back().validation_loss = losses[trial];
    observe(trial, progress.history.back(), progress.epochs());
    const Monitor& monitor = recipes_[trial].monitor;
    if (progress.best_epoch == 0 ||
        monitor.badness(progress.history.back()) < monitor.badness(progress.history[progress.best_epoch - 1])) {
      progress.best_epoch = progress.epochs();
      improved.push_back(trial);
    }
  }
  if (!improved.empty()) engine_->keep_best(improved);
}

void Trainer::update_status(int trial) {
  TrialProgress& progress = progress_[trial];
  const std::int64_t patience = recipes_[trial].patience;
  const bool is_out_of_patience =
      patience > 0 && progress.epochs() - progress.best_epoch >= patience && progress.history.back().was_validated();
  progress.status = is_out_of_patience ? TrialStatus::stopped_early : TrialStatus::running;
  if (progress.epochs() >= common_recipe().epochs) progress.status = TrialStatus::finished;
}

TrialState Trainer::state(int trial) {
  TrialState state{progress_[trial]};
  for (const Slot slot : training_slots(job_.trials.front())) state.slots[slot] = engine_->read(trial, slot);
  if (state.progress.best_epoch > 0) state.slots[Slot::best_weights] = engine_->read(trial, Slot::best_weights);
  return state;
}

Weights Trainer::result(int trial) {
  return engine_->read(trial, progress_[trial].best_epoch > 0 ? Slot::best_weights : evaluated_slot(job_));
}

std::string Trainer::explain_divergence() {
  if (!pretraining_failure_.empty()) return pretraining_failure_;
  // The device, which is far quicker, repeats all but the last few steps; the CPU then watches every value.
  const std::int64_t steps = progress_.front().steps;
  const std::int64_t call_start = step_ - std::ssize(rates_);
  const std::span<const Rates> rates = std::span(rates_).first(steps - call_start);
  const std::int64_t skipped = std::max<std::int64_t>(0, std::ssize(rates) - steps_to_inspect);
  engine_->rewind();
  if (skipped > 0) engine_->train(call_start, rates.first(skipped));
  std::vector<Weights> state;
  for (const Slot slot : training_slots(job_.trials.front())) state.push_back(engine_->read(0, slot));
  const std::string fault = find_first_fault(job_, 0, train_, state, call_start + skipped, rates.subspan(skipped));

  const std::int64_t epoch = (steps - 1) / common_recipe().steps_per_epoch + 1;
  const bool in_validation = steps == progress_.front().epochs() * common_recipe().steps_per_epoch;
  return fmt::format(
      "Training diverged: the {} step {} (epoch {}) is not finite.{} Try a lower optimizer.lr, or train.clip_norm.",
      in_validation ? "validation loss after" : "loss of", steps, epoch,
      fault.empty() ? "" : " The first value that is not finite is in " + fault + ".");
}

}  // namespace lamina
