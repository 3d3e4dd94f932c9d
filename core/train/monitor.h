#pragma once

// What watches the validation rows: `train.monitor`, and the schedule Plateau.

#include <cmath>
#include <string>

#include "prepare/dataset.h"
#include "train/trial_state.h"

namespace lamina {

/// The figure that picks the best epoch.
struct Monitor {
  /// Refuses a metric that this data does not have, or leaves undefined.
  static Monitor from_config(const Value& given, const Dataset& data);

  /// Empty for the loss.
  std::string metric = {};
  bool higher_is_better = false;

  /// For an epoch that was validated. Lower is better, and what is undefined is worst.
  double badness(const EpochRecord& record) const;
};

/// PyTorch's ReduceLROnPlateau. A resumed run gets its state by showing it the saved epochs again.
class Plateau {
 public:
  /// `schedule` is in full form. Under any other type the rate stays as it is.
  Plateau(const Value& schedule, double lr);

  void observe(double badness);
  double lr() const { return lr_; }

 private:
  double lr_;
  double factor_ = 1;
  double threshold_ = 0;
  double min_lr_ = 0;
  std::int64_t patience_ = 0;
  std::int64_t cooldown_ = 0;

  double best_ = HUGE_VAL;
  std::int64_t bad_validations_ = 0;
  std::int64_t cooling_ = 0;
};

/// Refuses Plateau where there is no validation for it to watch.
void check_plateau(const Value& config, const Dataset& data);

}  // namespace lamina
