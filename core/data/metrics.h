#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/value.h"
#include "data/dataset.h"

namespace lamina {

struct MetricSpec {
  std::string name;
  bool higher_is_better = false;
};

/// The single-number metrics of a task, the headline one first. `loss` is not among them: the model defines it.
std::span<const MetricSpec> metric_specs(Task task);

/// The same, or those of a series or of sound.
std::span<const MetricSpec> metric_specs(const Preprocessing& preprocessing);

/// One model's predictions for all rows of a Part.
struct Outputs {
  /// [row][output], as a Predictor gives them. Two classes may have one output: the probability of class 1.
  std::span<const double> values;
  /// `Model::outputs_per_target`.
  std::span<const std::string> per_target = {};
};

/// A map with each of `metric_specs`, null where the rows leave it undefined. Classification adds `confusion`
/// ([actual][predicted]; up to 1,000 classes), several targets add `targets` (a map by name), and quantiles add
/// `coverage`. Every row counts once, whatever its weight.
Value compute_metrics(const Outputs& outputs, const Part& part, const Preprocessing& preprocessing);

/// Each of `metric_specs` for the trivial model, which predicts the training rows' class shares or mean.
/// A series adds `last_value` and `linear`, two more such maps. For sound the baseline is the unprocessed input.
Value baseline_metrics(const Part& part, const Preprocessing& preprocessing);

/// [row][output] for the user: a probability for every class, or values in their targets' own units.
std::vector<double> decode_outputs(const Outputs& outputs, std::int64_t rows, const Preprocessing& preprocessing);

/// As `compute_metrics`, from outputs that are already decoded, such as the mean of an ensemble.
Value decoded_metrics(std::span<const double> decoded, std::span<const std::string> per_target, const Part& part,
                      const Preprocessing& preprocessing);

/// Of `Model::outputs_per_target`, the quantile nearest the median, which stands for the prediction.
std::size_t central_output(std::span<const std::string> names);

/// The most probable class. The first of equals wins.
std::size_t predicted_class(std::span<const double> probabilities);

}  // namespace lamina
