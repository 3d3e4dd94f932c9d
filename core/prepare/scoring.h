#pragma once

// From a model's outputs to predictions in the user's units, and to their metrics.

#include <lamina/units.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/value.h"
#include "metrics/metrics.h"
#include "prepare/dataset.h"

namespace lamina {

/// The single-number metrics of a task, the headline one first. `loss` is not among them: the model defines it.
std::span<const MetricSpec> metric_specs(Task task);

/// The same, or those that the kind of data has instead. With a list of losses they are each target's own, and have
/// names such as `targets.price.rmse`.
std::vector<MetricSpec> metric_specs(const Preprocessing& preprocessing);

/// The metric with one of those names, or null where `metrics` does not have it.
const Value* find_metric(const Value& metrics, std::string_view name);
const Value& metric_named(const Value& metrics, std::string_view name);

/// One model's predictions for all rows of a Part.
struct Outputs {
  /// [row][output], as a Predictor gives them. Two classes may have one output: the probability of class 1.
  std::span<const double> values;
  /// `Model::outputs_per_target`.
  std::span<const std::string> per_target = {};
  /// `Model::output_units`.
  std::span<const Units> units = {};
};

/// A map with each of `metric_specs`, null where the rows leave it undefined. Classification adds `confusion`
/// ([actual][predicted]; up to 1,000 classes), several targets add `targets` (a map by name), and quantiles add
/// `coverage`. Every row counts once, whatever its weight.
Value compute_metrics(const Outputs& outputs, const Part& part, const Preprocessing& preprocessing);

/// Each of `metric_specs` for the trivial model, which predicts the training rows' class shares or mean.
/// A series adds `last_value` and `linear`, two more such maps. For sound the baseline is the unprocessed input.
Value baseline_metrics(const Part& part, const Preprocessing& preprocessing);

/// The scaling of a prediction in these units. For a spread, the target's must be affine.
Scaler in_units(const Scaler& of_target, Units units);

/// [row][output] for the user: a probability for every class, or values in their targets' own units.
std::vector<double> decode_outputs(const Outputs& outputs, const Samples& samples, const Preprocessing& preprocessing);

/// The same for one row, without allocating. `decoded` has a place for each class, or else for each output.
void decode_row(const Outputs& row, const Preprocessing& preprocessing, std::span<double> decoded);

/// As `compute_metrics`, from outputs that are already decoded, such as the mean of an ensemble.
Value decoded_metrics(std::span<const double> decoded, std::span<const std::string> per_target, const Part& part,
                      const Preprocessing& preprocessing);

/// The quantile level in a name of `Model::outputs_per_target`, such as 0.1 for `q0.1`. Nothing for any other name.
std::optional<double> quantile_level(const std::string& name);
/// Whether any of the names is not that of a quantile.
bool has_unknown_outputs(std::span<const std::string> names);

/// The index in `Model::outputs_per_target` of the point prediction: the quantile nearest the median, or else the
/// first.
std::size_t central_output(std::span<const std::string> names);

/// Sums up the metrics of one kind of data.
class Scorer {
 public:
  virtual ~Scorer() = default;

  virtual void add(std::span<const double> decoded, const Part& part) = 0;
  /// Adds the rows as the trivial model of `baseline_metrics` predicts them.
  virtual void add_baseline(const Part& part) = 0;
  virtual Value metrics() const = 0;
};

/// The metrics of `decoded_metrics`, over rows that may come a batch at a time. Those that need all rows at once, such
/// as the measures of a sound's wave, are null.
class MetricTally {
 public:
  /// With `is_bounded`, its memory does not grow with the rows: past two million scores, `roc_auc` is that of evenly
  /// thinned rows of each class. All other metrics count every row. `preprocessing` must outlive it.
  MetricTally(const Preprocessing& preprocessing, std::span<const std::string> per_target, bool is_bounded);

  void add(std::span<const double> decoded, const Part& part) { scorer_->add(decoded, part); }
  void add_baseline(const Part& part) { scorer_->add_baseline(part); }

  Value metrics() const { return scorer_->metrics(); }
  /// Only the single numbers.
  Value brief_metrics() const;

 private:
  bool has_groups_;
  std::unique_ptr<Scorer> scorer_;
};

}  // namespace lamina
