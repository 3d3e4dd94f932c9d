#pragma once

// The metrics of classes and of values. Each is summed up over rows that may come a batch at a time.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/value.h"
#include "metrics/decision.h"
#include "metrics/ranking.h"
#include "metrics/summary.h"

namespace lamina {

struct MetricSpec {
  std::string name;
  bool higher_is_better = false;
};

/// Null stands for a metric that the rows leave undefined, which is NaN until it is written.
Value number_or_null(double number);

/// The mean of those values that are not NaN, or NaN if there is none.
double mean_of_defined(std::vector<double> values);

/// One column of a matrix that is stored row by row.
std::vector<double> column_of(std::span<const double> matrix, std::size_t column, std::size_t width);

class ClassificationMetrics {
 public:
  /// The single numbers of `metrics`, the headline one first.
  static std::span<const MetricSpec> specs();

  /// Whether this is one of the metrics at the end of `specs`, which release 1.0.0 did not have.
  static bool is_later_metric(std::string_view name) {
    return name == "precision" || name == "recall" || name == "pr_auc";
  }

  /// Past `most_scores` probabilities, `roc_auc` and `pr_auc` are those of evenly thinned rows of each class.
  ClassificationMetrics(std::size_t classes, std::size_t most_scores, const DecisionRule& rule = {});

  void add(std::size_t label, std::span<const double> probabilities);
  /// The same for many rows in turn, on all threads. `probabilities` is [row][class].
  void add(std::span<const std::int32_t> labels, std::span<const double> probabilities);

  /// Up to 1,000 classes, the map also has `confusion`, as [actual][predicted].
  Value metrics() const;

 private:
  struct Class {
    std::int64_t actual = 0;
    std::int64_t chosen = 0;
    std::int64_t hits = 0;
    /// The probabilities of every `stride`-th row of this class, as [row][class].
    std::vector<double> scores;
    /// It is a power of two.
    std::int64_t stride = 1;

    bool keeps(std::int64_t row) const { return (row & (stride - 1)) == 0; }
  };

  /// What a row adds that does not depend on the rows before it.
  struct Outcome {
    std::size_t choice;
    double log_likelihood;
  };

  Outcome outcome_of(std::size_t label, std::span<const double> probabilities) const;
  /// Returns the number of earlier rows of the label's class.
  std::int64_t count(std::size_t label, Outcome outcome);
  void keep(Class& own, std::span<const double> probabilities) const;
  /// The number of rows that each kept row of this class stands for.
  double thinning_of(const Class& own) const;
  Ranking ranking_of(std::size_t label) const;

  std::size_t classes_;
  DecisionRule rule_;
  /// Each class keeps the scores of at most this many rows.
  std::size_t most_rows_;
  std::vector<Class> each_;
  std::vector<std::int64_t> confusion_;
  double rows_ = 0;
  double log_loss_ = 0;
};

class RegressionMetrics {
 public:
  /// The numbers of `metrics`, the headline one first.
  static std::span<const MetricSpec> specs();

  void add(std::span<const double> actual, std::span<const double> predicted);

  double count() const { return static_cast<double>(truth_.count); }
  double squared_error() const { return squared_; }
  Value rmse() const;
  Value metrics() const;

 private:
  Summary truth_;
  double squared_ = 0;
  double absolute_ = 0;
};

}  // namespace lamina
