#include "train/monitor.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/options.h"
#include "prepare/scoring.h"

namespace lamina {
namespace {

/// PyTorch makes no cut that is smaller than this.
constexpr double least_cut = 1e-8;

}  // namespace

Monitor Monitor::from_config(const Value& given, const Dataset& data) {
  if (given.is_null()) return {};
  if (data.validation.count() == 0) throw InputError(given.location, "train.monitor needs validation rows.");
  std::vector<std::string> keys = {"validation.loss"};
  if (given.text() == keys.front()) return {};
  for (const MetricSpec& spec : metric_specs(data.preprocessing)) {
    if (keys.emplace_back("validation." + spec.name) != given.text()) continue;
    if (!metric_named(baseline_metrics(data.validation, data.preprocessing), spec.name).is_null())
      return {spec.name, spec.higher_is_better};
    throw InputError(given.location,
                     fmt::format("The {} validation rows leave {} undefined, so it cannot pick an epoch.",
                                 data.validation.count(), spec.name));
  }
  throw InputError(
      given.location,
      fmt::format("train.monitor cannot be '{}'.{} This task has {}.", given.text(),
                  suggestion("validation." + given.text().substr(given.text().rfind('.') + 1), keys), join(keys)));
}

double Monitor::badness(const EpochRecord& record) const {
  if (metric.empty()) return record.validation_loss;
  return std::isnan(record.monitored) ? HUGE_VAL : higher_is_better ? -record.monitored : record.monitored;
}

Plateau::Plateau(const Value& schedule, double lr) : lr_(lr) {
  if (schedule.at("type") != "Plateau") return;
  factor_ = schedule.at("factor").number();
  threshold_ = schedule.at("threshold").number();
  min_lr_ = schedule.at("min_lr").number();
  patience_ = schedule.at("patience").integer();
  cooldown_ = schedule.at("cooldown").integer();
}

void Plateau::observe(double badness) {
  // The threshold is a share of the best figure's size, so it asks for a gain where that is negative too.
  if (badness < (std::isinf(best_) ? best_ : best_ - threshold_ * std::abs(best_))) {
    best_ = badness;
    bad_validations_ = 0;
  } else {
    ++bad_validations_;
  }
  if (cooling_ > 0) {
    --cooling_;
    bad_validations_ = 0;
  }
  if (bad_validations_ <= patience_) return;
  if (const double lower = std::max(lr_ * factor_, min_lr_); lr_ - lower > least_cut) lr_ = lower;
  cooling_ = cooldown_;
  bad_validations_ = 0;
}

void check_plateau(const Value& config, const Dataset& data) {
  const Value& type = config.at("schedule").at("type");
  if (type != "Plateau" || (data.validation.count() > 0 && config.at("train").at("refit") != true)) return;
  throw InputError(type.location,
                   "Plateau watches the validation rows, so it needs some, and does not go with train.refit.");
}

}  // namespace lamina
