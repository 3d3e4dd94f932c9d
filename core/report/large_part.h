#pragma once

// Scoring all rows of a table at once takes several doubles for each output, which can be more than the rows
// themselves.

#include "train/evaluation.h"

namespace lamina {

/// Whether this is a plain table in memory, with so many rows that it should be scored in pieces.
bool is_large(const Part& part);

struct PartScores {
  /// As `Evaluation::metrics` and `baseline_metrics` are for a streamed part.
  Value metrics;
  Value baseline;
};

/// `evaluator` has the one trial of `model`.
PartScores score_in_pieces(Evaluator& evaluator, const Model& model, const Part& part,
                           const Preprocessing& preprocessing);

}  // namespace lamina
