#pragma once

#include <string>
#include <vector>

#include "explain/importance.h"
#include "learner/table_inference.h"

namespace lamina {

/// The importance of each raw column, on a table with targets.
Importance explain_columns(LoadedModel& model, const TableRequest& request);

/// What `runner explain --json` prints.
Value to_value(const Importance& importance);

inline constexpr int most_orders = 100'000;

struct ShapleyRequest {
  /// A path or `memory:NAME`, for the rows that stand for the usual case. If it is empty, the input's own rows do.
  std::string background = {};
  /// The class or the target to explain. If it is empty, that is the positive or predicted class, or the first target.
  std::string of = {};
  /// How many orders of the columns to sample for each row. With 0, Lamina chooses.
  std::int64_t orders = 0;
};

/// The kept columns, `base`, and the Shapley value of each raw column, for each row of the table.
std::vector<OutputColumn> explain_rows(LoadedModel& model, const TableRequest& request, const ShapleyRequest& shapley);

}  // namespace lamina
