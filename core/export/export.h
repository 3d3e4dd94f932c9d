#pragma once

#include "export/graph.h"
#include "model/model_file.h"

namespace lamina {

/// The whole way from raw columns to `probabilities`, or to `values` in the targets' own units.
Graph export_graph(const ModelFile& file);

}  // namespace lamina
