#pragma once

#include <span>

#include "export/graph.h"
#include "prepare/preprocessing.h"

namespace lamina {

/// `Scaler::apply` on each column of a float32 matrix, with a scaler for each.
int trace_scaling(Graph& graph, int matrix, std::span<const Scaler> scalers);

/// `Scaler::invert`, likewise.
int trace_unscaling(Graph& graph, int matrix, std::span<const Scaler> scalers);

}  // namespace lamina
