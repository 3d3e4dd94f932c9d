#pragma once

#include "cuda/codegen/chain.h"

namespace lamina {

/// A thread takes eight columns of a row, and a block those columns of all the rows.
inline constexpr RowShape statistics_shape{1, 8, 1};

/// Writes the forward or the backward of a chain that takes batch statistics, with the sums over any ranks.
void write_statistics(ProgramWriter& writer, const Stage& stage, const Instance& chain, bool is_backward);

}  // namespace lamina
