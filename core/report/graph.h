#pragma once

#include "model/model.h"
#include "report/text.h"

namespace lamina {

/// Puts a drawing of the model's branches before the rows of its `layer_table`. A plain chain gets none.
TextTable with_graph(TextTable layer_rows, const Model& model);

bool has_branches(const Model& model);

}  // namespace lamina
