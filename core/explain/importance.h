#pragma once

#include <span>
#include <string>
#include <vector>

#include "explain/mixer.h"
#include "prepare/dataset.h"

namespace lamina {

/// How much worse a model does when one raw column is shuffled among the rows.
struct Importance {
  struct Column {
    std::string name;
    /// The rise of the metric: its mean and its standard deviation over the shuffles.
    double mean;
    double spread;
  };

  /// `log_loss` or `rmse`, and its value with nothing shuffled. That is NaN if any prediction was not finite.
  std::string metric;
  double error = 0;
  std::int64_t rows = 0;
  int shuffles = 0;
  /// The most important first.
  std::vector<Column> columns = {};
};

/// The mixer holds the rows `picks` of `labelled`. `per_target` is the model's `outputs_per_target`.
Importance permutation_importance(const Mixer& mixer, const Part& labelled, std::span<const std::int64_t> picks,
                                  Task task, std::span<const std::string> per_target, int shuffles);

}  // namespace lamina
