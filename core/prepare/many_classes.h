#pragma once

// A probability for each row and class can take far more memory than the rows and the model together.

#include <functional>

#include "base/sample_store.h"
#include "prepare/dataset.h"

namespace lamina {

/// Whether a Part that is in memory has too many probabilities to hold at once.
bool has_many_scores(const Part& part, const Preprocessing& preprocessing);

/// `decoded_metrics` for such a Part. `probabilities` gives [row][class], and is asked twice for each range.
Value metrics_in_pieces(const Part& part, const Preprocessing& preprocessing,
                        const std::function<std::vector<double>(RowRange)>& probabilities);

/// `baseline_metrics` for such a Part.
Value baseline_in_pieces(const Part& part, const Preprocessing& preprocessing);

}  // namespace lamina
