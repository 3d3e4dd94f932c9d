#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "train/recipe.h"
#include "train/trial_state.h"

namespace lamina {

/// The time of the steps alone: without the first call, which compiles and warms up, and without validation.
struct StepTiming {
  std::int64_t steps = 0;
  double seconds = 0;

  double microseconds_per_step() const { return 1e6 * seconds / static_cast<double>(steps); }
};

/// How long a run or a sweep trains between two looks at cancellation, progress and the checkpoint timer.
inline constexpr double slice_seconds = 0.1;

/// Takes the trials of one job through their epochs, with schedules, validation and early stopping.
/// No result depends on how the work is split between calls of `advance`, or between one trainer and its successor.
/// Where the job has ranks, each has a trainer, and all call `advance` and `explain_divergence` alike.
class Trainer {
 public:
  /// The recipes have one `job_key`. Without `states` the trials start afresh, from their
  /// seeds, `train.init_from` and `pretrain`. With them, every trial that goes on must stand at the same step.
  Trainer(Device& device, std::vector<Recipe> recipes, const Dataset& data, std::span<const TrialState> states = {});

  /// Trains for about `seconds`, and at least one step, but not past the end of `until_epoch`.
  /// Returns whether steps remain before that point.
  bool advance(std::int64_t until_epoch, double seconds);

  const Job& job() const { return job_; }
  const TrialProgress& progress(int trial) const { return progress_[trial]; }
  const StepTiming& timing() const { return timing_; }

  TrialState state(int trial);

  /// The weights of the best epoch so far, or the present ones where nothing was validated.
  Weights result(int trial);

  /// For a job of one trial that has diverged: sentences that name the step and the first layer at fault.
  /// It repeats the last steps, so the trainer cannot go on afterwards.
  std::string explain_divergence();

 private:
  void start(int trial, Device& device, const Dataset& data);
  void start_from_leader(Device& device, const Dataset& data);
  /// Rank 0's value of a time or a loss that decides what happens next, since ranks must do the same.
  double agreed(double number) const;
  void restore(std::span<const TrialState> states);
  bool is_running() const;
  std::int64_t next_validation_step() const;
  /// How far a job of one trial had come when `Engine::mark` was called.
  struct Position {
    std::int64_t step;
    double loss_sum;
    std::int64_t epochs;
  };
  /// Undoes a call of the engine that lost its data, so that the state can be saved.
  void return_to(const Position& position);
  void train_steps(std::int64_t count, double target_seconds);
  void fill_rates(std::int64_t count);
  void record_losses(int trial, std::span<const double> losses);
  void validate();
  /// Gives the last epoch of each running trial its monitored metric.
  void monitor();
  void observe(int trial, const EpochRecord& record, std::int64_t epoch);
  void update_status(int trial);
  const Recipe& common_recipe() const { return recipes_.front(); }
  int trials() const { return static_cast<int>(recipes_.size()); }

  Device& device_;
  std::vector<Recipe> recipes_;
  Job job_;
  std::shared_ptr<const Samples> train_;
  bool validates_;
  std::unique_ptr<Engine> engine_;
  std::vector<TrialProgress> progress_;
  std::vector<Plateau> plateaus_;
  /// It holds the validation rows and the preprocessing where a trial monitors a metric, and otherwise nothing.
  Dataset monitored_;
  /// Whether a trial's schedule differs from that of the trial before it.
  std::vector<char> has_own_schedule_;
  std::int64_t step_ = 0;
  /// [step][trial], of the latest call of the engine.
  std::vector<Rates> rates_;
  std::int64_t steps_per_call_ = 1;
  bool is_warm_ = false;
  StepTiming timing_;
  std::string pretraining_failure_;
};

}  // namespace lamina
