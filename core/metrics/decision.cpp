#include "metrics/decision.h"

#include <algorithm>

namespace lamina {

std::size_t DecisionRule::choose(std::span<const double> probabilities) const {
  const std::optional<std::size_t> sought = positive_of(probabilities.size());
  if (!threshold || !sought) return std::ranges::max_element(probabilities) - probabilities.begin();
  if (probabilities[*sought] >= *threshold) return *sought;
  std::size_t best = *sought == 0 ? 1 : 0;
  for (std::size_t i = best + 1; i < probabilities.size(); ++i) {
    if (i != *sought && probabilities[i] > probabilities[best]) best = i;
  }
  return best;
}

}  // namespace lamina
