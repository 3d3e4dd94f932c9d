#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace lamina {

/// The exact mean `roc_auc` of each class against the rest, in memory that follows the rows and not rows times classes.
/// Every row is given to `note`, and after that every row to `compare`.
class TwoPassAuc {
 public:
  explicit TwoPassAuc(std::size_t classes) : positives_(classes), wins_(classes) {}

  void note(std::size_t label, std::span<const double> probabilities);
  void compare(std::size_t label, std::span<const double> probabilities);

  /// NaN if fewer than two classes occur.
  double mean() const;

 private:
  /// For each class, the probability that each of its own rows gives it.
  std::vector<std::vector<double>> positives_;
  /// For each class, the pairs of one of its rows and another row in which its own scores higher. A tie counts half.
  std::vector<double> wins_;
  std::int64_t compared_ = 0;
  bool has_nan_ = false;
};

}  // namespace lamina
