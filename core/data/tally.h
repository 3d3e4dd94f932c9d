#pragma once

#include <memory>

#include "data/metrics.h"

namespace lamina {

/// The metrics of `decoded_metrics`, over rows that may come a piece at a time.
class MetricTally {
 public:
  /// With `is_bounded`, its memory does not grow with the rows: past two million scores, `roc_auc` is that of evenly
  /// thinned rows of each class. All other metrics count every row. `preprocessing` must outlive it.
  MetricTally(const Preprocessing& preprocessing, std::span<const std::string> per_target, bool is_bounded);
  MetricTally(MetricTally&&) noexcept;
  ~MetricTally();

  void add(std::span<const double> decoded, const Part& part);
  /// Adds the rows as the trivial model of `baseline_metrics` predicts them.
  void add_baseline(const Part& part);

  /// For sound, without the measures of waves.
  Value metrics() const;
  /// Only the single numbers.
  Value brief_metrics() const;

 private:
  struct Counts;

  const Preprocessing& preprocessing_;
  std::vector<std::string> per_target_;
  /// For each target, or one for classes or sound.
  std::vector<Counts> counts_;
};

}  // namespace lamina
