#pragma once

#include <optional>
#include <span>

namespace lamina {

/// How a row's probabilities become its predicted class.
struct DecisionRule {
  /// `data.positive`, where it was given.
  std::optional<std::size_t> positive = {};
  /// The positive class is predicted from this probability on. Without it, the most probable class is.
  std::optional<double> threshold = {};

  /// The class that `f1`, `precision`, `recall` and `pr_auc` are about. Without one, they are means over the classes.
  std::optional<std::size_t> positive_of(std::size_t classes) const {
    return positive || classes != 2 ? positive : std::optional<std::size_t>(1);
  }

  /// Of equally probable classes, it chooses the first.
  std::size_t choose(std::span<const double> probabilities) const;
};

}  // namespace lamina
