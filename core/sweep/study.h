#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "sweep/data_pool.h"
#include "sweep/settings.h"
#include "train/recipe.h"

namespace lamina {

/// One model to train: a trial with one seed on one fold.
struct PlannedFit {
  /// (trial * seeds + repeat) * folds + fold.
  std::int64_t index;
  Recipe recipe;
  std::shared_ptr<const Dataset> data;
};

/// A config with a `sweep` section, checked against its data before anything trains.
class Study {
 public:
  /// `given` is the config as the user wrote it. `automatic` gives what `precision: auto` means on the device.
  Study(const Registry& registry, const Value& given, std::function<Precision()> automatic,
        const DataNeeds& of_run = {});

  const SweepSettings& settings() const { return settings_; }
  /// With `sweep`, and with each automatic choice that the trials share. Running it repeats the sweep.
  Value config() const;
  /// A valid fit of the space, which stands for all where one is needed.
  const PlannedFit& sample() const { return *sample_; }
  /// A list with the layers and the loss of every choice.
  const Value& components() const { return components_; }

  /// A rough mean over the space of the floating-point operations that one model takes to train.
  double operations_per_fit() const { return operations_per_fit_; }

  /// The trial's fits, in order. Options that make no valid model are an InputError. Threads may call this at once.
  std::vector<PlannedFit> prepare(std::int64_t trial, std::span<const double> point);
  /// The `seed` key of a trial's first repeat, even where the trial is not valid.
  std::int64_t first_seed(std::span<const double> point) const;

  void drop_unused_data() { pool_.drop_unused(); }

 private:
  PlannedFit first_fit(std::span<const double> point, DataPool::Folds& folds);
  Coordinates find_valid_point();
  std::vector<PlannedFit> probe_each_key(const Coordinates& valid);
  void pin_shared_choices(std::span<const PlannedFit> probes);

  const Registry& registry_;
  std::function<Precision()> automatic_;
  Value section_;
  SweepSettings settings_;
  /// The config without its `sweep` section.
  Value base_;
  /// The same, with the automatic choices that all trials share.
  Value pinned_;
  DataPool pool_;
  std::optional<PlannedFit> sample_;
  double operations_per_fit_ = 0;
  Value components_ = Value::list();
};

}  // namespace lamina
