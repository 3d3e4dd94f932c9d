#pragma once

#include <span>
#include <vector>

namespace lamina {

/// How well scores put the rows of one class above the others. It keeps only that class's scores, so the other rows may
/// come one at a time. A score that is NaN makes the results NaN, as does a lack of either kind of row.
class Ranking {
 public:
  explicit Ranking(std::vector<double> positives);

  /// `weight` is the number of rows that this one stands for.
  void add_negative(double score, double weight = 1);
  /// The same for each of `scores` in turn, with the searches on all threads.
  void add_negatives(std::span<const double> scores, double weight);

  /// The chance that a positive row scores above a negative one, with a tie counting half.
  double roc_auc() const;
  /// The average precision: the mean, over the positive rows, of the precision among the rows that score as high.
  double pr_auc(double weight_of_positives = 1) const;

 private:
  /// How many positive rows score below a negative one, and how many score no higher.
  struct Rank {
    std::size_t below, reached;
  };

  Rank rank_of(double score) const;
  void add_ranked(Rank rank, double weight);

  std::vector<double> positives_;
  /// Entry i is the weight of the negative rows that score at least as high as exactly i positive rows.
  std::vector<double> reaching_;
  double negatives_ = 0;
  double wins_ = 0;
  bool has_nan_;
};

}  // namespace lamina
