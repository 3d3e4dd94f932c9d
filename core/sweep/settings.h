#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "prepare/dataset.h"
#include "sweep/space.h"

namespace lamina {

/// A column of scores, such as `validation.rmse`.
struct Metric {
  std::string part;
  std::string name;
  bool higher_is_better = false;

  std::string key() const { return part + "." + name; }
};

struct SweepSettings {
  enum class Method { grid, random, tpe };

  Method method = Method::grid;
  Space space;
  std::uint64_t seed = 0;
  std::int64_t trials = 1;
  int seeds = 1;
  int folds = 1;
  /// The best models that the saved one averages or, where `is_greedy`, that it chooses among.
  int ensemble = 1;
  bool is_greedy = false;
  double max_seconds = HUGE_VAL;
  bool halving = false;
  /// The trials that are chosen, and then trained, together.
  std::int64_t round_size = 1;
  /// Those that each fit is scored by, and the index of the one that ranks the trials.
  std::vector<Metric> metrics;
  std::size_t goal = 0;

  std::int64_t fits_per_trial() const { return std::int64_t{seeds} * folds; }
  std::int64_t fits() const { return trials * fits_per_trial(); }
  std::int64_t trial_of(std::int64_t fit) const { return fit / fits_per_trial(); }
  /// The best trials that the saved model draws on.
  std::int64_t ensemble_trials() const { return (ensemble + fits_per_trial() - 1) / fits_per_trial(); }
};

/// Reads what needs no data from a checked config, and fills in the method and the trials of its `sweep` section.
SweepSettings read_settings(Value& section, std::int64_t seed);

/// Each of these also fills its choice in the section.
/// The checkpoint of a sweep that `is_begun_by_1_0` has no room for later metrics.
void choose_metrics(SweepSettings& settings, Value& section, const Dataset& data,
                    std::span<const std::string> per_target, bool is_begun_by_1_0);
/// `parameters` are those of the largest model.
void choose_round_size(SweepSettings& settings, Value& section, std::int64_t parameters);

}  // namespace lamina
