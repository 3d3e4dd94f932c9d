#pragma once

#include <cstdint>

#include "base/value.h"
#include "plan/job.h"

namespace lamina {

/// What a schedule does to an optimizer's own rates at one step. Trials with one schedule share it.
struct Adjustment {
  double lr_scale = 1;
  double lr_offset = 0;
  double momentum_scale = 1;
  double momentum_offset = 0;

  Rates apply(Rates own) const {
    return {own.lr * lr_scale + lr_offset, own.momentum * momentum_scale + momentum_offset};
  }
};

/// A pure function of the step, so that it has no state to store.
class Schedule {
 public:
  /// `component` is one of `schedule_specs`, in full form.
  Schedule(const Value& component, std::int64_t steps_per_epoch, std::int64_t epochs);

  Adjustment at(std::int64_t step) const;

  /// Whether the number of epochs shapes it.
  bool spans_the_run() const { return kind_ == Kind::cosine || kind_ == Kind::one_cycle; }

  bool operator==(const Schedule&) const = default;

 private:
  enum class Kind { constant, cosine, geometric, one_cycle };

  Adjustment after_warm_up(std::int64_t step) const;
  Adjustment one_cycle(std::int64_t step) const;

  Kind kind_ = Kind::constant;
  std::int64_t steps_per_epoch_;
  std::int64_t warm_up_steps_;
  /// The steps after the warm-up.
  double length_;
  double eta_min_ = 0;
  double gamma_ = 1;
  std::int64_t steps_per_cut_ = 1;
  double peak_step_ = 0;
  double first_scale_ = 1;
  double last_scale_ = 1;
  bool cycles_momentum_ = false;
  double base_momentum_ = 0;
  double max_momentum_ = 0;
  double momentum_from_ = 0;
  std::int64_t ramp_epochs_ = 0;
};

}  // namespace lamina
