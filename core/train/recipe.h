#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "plan/job.h"
#include "prepare/dataset.h"
#include "train/monitor.h"
#include "train/schedule.h"

namespace lamina {

/// How to train one model on one data set, with no choice left open.
struct Recipe {
  /// Every default and automatic choice is filled in, so running it repeats the run.
  Value config;
  /// It has one trial.
  Job job;
  /// The optimizer's own, before the schedule.
  Rates rates;
  Schedule schedule;
  Monitor monitor = {};
  std::int64_t steps_per_epoch = 1;
  std::int64_t epochs = 1;
  std::int64_t validate_every = 1;
  /// 0 for no early stopping.
  std::int64_t patience = 0;
  double checkpoint_seconds = 0;
  bool writes_tensorboard = false;

  const Model& model() const { return job.model(); }
};

/// What a checked config asks of its data. It also checks the plugins' options, so that a mistake shows early.
DataNeeds data_needs(const Registry& registry, const Value& config);

/// `config` is checked. `automatic` is what `precision: auto` means on the device.
Recipe make_recipe(const Registry& registry, Value config, const Dataset& data, Precision automatic);

/// Equal for recipes that may train as the trials of one job.
std::string job_key(const Recipe& recipe);

/// The job with a trial for each of these recipes, which have one `job_key`.
Job joint_job(std::span<const Recipe> recipes);

/// "fp64", "fp32" or "bf16".
std::string precision_name(Precision precision);

}  // namespace lamina
