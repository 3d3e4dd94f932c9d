#pragma once

#include <optional>
#include <span>
#include <vector>

#include "metrics/ranking.h"

namespace lamina {

/// The exact `roc_auc` and `pr_auc` of each class against the rest, in memory proportional to the rows rather than to
/// rows times classes. Every row must be given to `note`, and after that every row to `compare`.
class TwoPassAuc {
 public:
  explicit TwoPassAuc(std::size_t classes) : positives_(classes) {}

  void note(std::size_t label, std::span<const double> probabilities);
  void compare(std::size_t label, std::span<const double> probabilities);

  /// These are means over the classes, unless one is `positive`. They are NaN if fewer than two classes occur.
  double roc_auc() const;
  double pr_auc(std::optional<std::size_t> positive) const;

 private:
  /// For each class, the probability that each of its own rows gives it.
  std::vector<std::vector<double>> positives_;
  std::vector<Ranking> rankings_;
};

}  // namespace lamina
