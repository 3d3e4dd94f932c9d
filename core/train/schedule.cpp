#include "train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace lamina {
namespace {

/// Falls from 1 to 0 as `progress` goes from 0 to 1.
double half_cosine(double progress) { return 0.5 * (1 + std::cos(std::numbers::pi * progress)); }

}  // namespace

Schedule::Schedule(const Value& component, std::int64_t steps_per_epoch, std::int64_t epochs)
    : steps_per_epoch_(steps_per_epoch),
      warm_up_steps_(std::llround(component.at("warmup_epochs").number() * static_cast<double>(steps_per_epoch))),
      length_(static_cast<double>(std::max<std::int64_t>(1, steps_per_epoch * epochs - warm_up_steps_))) {
  const auto number = [&](const char* key) { return component.at(key).number(); };
  const std::string& type = component.at("type").text();
  if (type == "Cosine") {
    kind_ = Kind::cosine;
    eta_min_ = number("eta_min");
  } else if (type == "Step" || type == "Exponential") {
    kind_ = Kind::geometric;
    gamma_ = number("gamma");
    steps_per_cut_ = steps_per_epoch * (type == "Step" ? component.at("step_size").integer() : 1);
  } else if (type == "OneCycle") {
    kind_ = Kind::one_cycle;
    peak_step_ = number("pct_start") * length_ - 1;
    first_scale_ = 1 / number("div_factor");
    last_scale_ = first_scale_ / number("final_div_factor");
    cycles_momentum_ = component.at("cycle_momentum").boolean();
    base_momentum_ = number("base_momentum");
    max_momentum_ = number("max_momentum");
  }
  if (const Value& from = component.at("momentum_from"); !from.is_null()) {
    if (cycles_momentum_) throw InputError(from.location, "A momentum ramp needs 'cycle_momentum: false'.");
    momentum_from_ = from.number();
    ramp_epochs_ = component.at("momentum_epochs").integer();
  }
}

Adjustment Schedule::at(std::int64_t step) const {
  Adjustment adjustment = after_warm_up(std::max<std::int64_t>(0, step - warm_up_steps_));
  if (step < warm_up_steps_) {
    const double share = static_cast<double>(step + 1) / static_cast<double>(warm_up_steps_);
    adjustment.lr_scale *= share;
    adjustment.lr_offset *= share;
  }
  if (step < ramp_epochs_ * steps_per_epoch_) {
    const std::int64_t epoch = step / steps_per_epoch_;
    adjustment.momentum_scale = static_cast<double>(epoch) / static_cast<double>(ramp_epochs_);
    adjustment.momentum_offset = momentum_from_ * (1 - adjustment.momentum_scale);
  }
  return adjustment;
}

Adjustment Schedule::after_warm_up(std::int64_t step) const {
  switch (kind_) {
    case Kind::cosine: {
      const double scale = half_cosine(static_cast<double>(step) / length_);
      return {scale, eta_min_ * (1 - scale)};
    }
    case Kind::geometric: {
      const std::int64_t cuts = step / steps_per_cut_;
      return {std::pow(gamma_, static_cast<double>(cuts))};
    }
    case Kind::one_cycle:
      return one_cycle(step);
    default:
      return {};
  }
}

Adjustment Schedule::one_cycle(std::int64_t step) const {
  const auto now = static_cast<double>(step);
  const bool rises = now < peak_step_;
  const double height =
      rises ? 1 - half_cosine(now / peak_step_) : half_cosine((now - peak_step_) / (length_ - 1 - peak_step_));
  const double lr_scale = std::lerp(rises ? first_scale_ : last_scale_, 1.0, height);
  if (!cycles_momentum_) return {lr_scale};
  return {lr_scale, 0, 0, std::lerp(max_momentum_, base_momentum_, height)};
}

}  // namespace lamina
