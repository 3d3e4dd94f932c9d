#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <vector>

#include "engine/engine.h"

namespace lamina {

struct EpochRecord {
  /// The mean over the epoch's rows, each as its step saw it: in training mode, with the weights of that step.
  double train_loss = 0;
  /// NaN for an epoch without validation.
  double validation_loss = std::numeric_limits<double>::quiet_NaN();
  /// The learning rate of the epoch's last step.
  double lr = 0;
  /// The metric of `train.monitor`, where that is not the loss. Otherwise NaN.
  double monitored = std::numeric_limits<double>::quiet_NaN();

  bool was_validated() const { return !std::isnan(validation_loss); }
};

enum class TrialStatus { running, finished, stopped_early, diverged };

struct TrialProgress {
  TrialStatus status = TrialStatus::running;
  /// Of a diverged trial, this counts the step at fault.
  std::int64_t steps = 0;
  /// Counts from 1. It is 0 before the first validation.
  std::int64_t best_epoch = 0;
  /// The sum of the losses of the rows that the epoch in progress has seen.
  double loss_sum = 0;
  /// An entry for each whole epoch.
  std::vector<EpochRecord> history = {};

  std::int64_t epochs() const { return std::ssize(history); }
  /// The epoch whose weights are the result: the best one, or the last where nothing was validated.
  std::int64_t saved_epoch() const { return best_epoch > 0 ? best_epoch : epochs(); }
  double best_loss() const { return best_epoch > 0 ? history[best_epoch - 1].validation_loss : HUGE_VAL; }
};

/// All that a trial needs in order to go on, in a later process or in another job.
struct TrialState {
  TrialProgress progress = {};
  /// A slot that is absent keeps its starting values.
  std::map<Slot, Weights> slots = {};
};

}  // namespace lamina
