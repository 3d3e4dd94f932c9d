#pragma once

// Scoring all rows of a Part at once takes several doubles for each row and output, which can be far more than the rows
// and the model together. These score a Part that is in memory a piece at a time.

#include <functional>

#include "base/sample_store.h"
#include "prepare/dataset.h"

namespace lamina {

/// Whether the Part has too many probabilities of classes to hold at once.
bool has_many_scores(const Part& part, const Preprocessing& preprocessing);

/// Whether it is a plain table with so many rows that it should be scored in pieces, unless all outputs are needed.
bool has_many_rows(const Part& part);

/// How many rows of such a Part make a piece.
std::int64_t rows_to_score_at_once(const Preprocessing& preprocessing, std::size_t per_target = 1);

/// `decoded_metrics` for a Part that `has_many_scores` or `has_many_rows`. `decoded` gives [row][output]. With many
/// scores it is asked twice for each range, and all metrics are exact. With only many rows, the AUCs come from a
/// sample, as they do for a streamed part.
Value metrics_in_pieces(const Part& part, std::span<const std::string> per_target, const Preprocessing& preprocessing,
                        const std::function<std::vector<double>(RowRange)>& decoded);

/// `baseline_metrics` for such a Part.
Value baseline_in_pieces(const Part& part, const Preprocessing& preprocessing);

}  // namespace lamina
