#pragma once

// What each possible threshold would make of one class's scores.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace lamina {

class ThresholdCurves {
 public:
  /// The metrics that a threshold can be tuned for. Precision alone, or recall alone, is best at an extreme.
  static constexpr const char* tunable_metrics[] = {"f1", "balanced_accuracy", "accuracy"};

  /// The metrics of predicting the positive class for every score of at least `threshold`.
  struct Cut {
    double threshold;
    double recall;
    double precision;
    double false_positive_rate;
  };

  /// A group of rows with similar scores.
  struct Bin {
    double mean_score;
    double share_positive;
  };

  /// `probabilities` is [row][class], and is finite.
  ThresholdCurves(std::span<const double> probabilities, std::span<const std::int32_t> labels, std::size_t positive);

  /// Whether there are both positive and negative rows. The functions below require that.
  bool has_both_kinds() const { return positives_ > 0 && positives_ < static_cast<double>(rows_.size()); }

  /// One for each distinct score, from the highest down.
  std::vector<Cut> cuts() const;

  /// The calibration curve. The bins end at evenly spaced quantiles of the scores, and empty ones are left out.
  std::vector<Bin> bins(int count) const;

  /// The threshold that maximises one of `tunable_metrics`, and the highest of equally good ones. It lies midway
  /// between two scores, so that rounding on another device changes no decision on these rows.
  double best_threshold(std::string_view metric) const;

 private:
  struct Row {
    double score;
    bool is_positive;
  };

  /// By rising score.
  std::vector<Row> rows_;
  double positives_ = 0;
};

}  // namespace lamina
