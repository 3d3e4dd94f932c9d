#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "learner/loaded_model.h"
#include "prepare/prediction.h"

namespace lamina {

/// A raw table for a trained model.
struct TableRequest {
  /// A path, or `memory:NAME`.
  std::string input;
  /// The same for a table of targets. It is empty where the input has them, or none are needed.
  std::string targets = {};
  tables::MemoryTables tables = {};
  /// Keys of the `data` section that say how to read it, each as KEY=VALUE.
  std::vector<std::string> settings = {};
  /// Columns to copy to the results: names, or positions as text.
  std::vector<std::string> keep = {};
};

/// Takes the columns of results. A table that is too large for memory brings several calls, each with the next rows.
/// `is_whole` says that this call is the only one.
using ColumnSink = std::function<void(std::span<const OutputColumn> columns, bool is_whole)>;

/// Whether a table must have its targets, and whether it must come in one piece.
enum class Reading { unlabelled, labelled, unlabelled_whole, labelled_whole };

InputFile open_table(const LoadedModel& model, const TableRequest& table, Reading reading);

/// Gives a row of results for each row of the table. Here and below, an `interval` other than 0 adds the bounds that
/// hold that share of the values.
void predict_table(LoadedModel& model, const TableRequest& request, const ColumnSink& sink, double interval = 0);

/// Returns the metrics, the baseline's, and the counts of rows. A `sink` that is not empty gets each row's prediction
/// and loss.
Value evaluate_table(LoadedModel& model, const TableRequest& request, const ColumnSink& sink);

inline constexpr int most_forecast_steps = 100'000;

/// Continues each series in the table by `steps` rows.
std::vector<OutputColumn> forecast_table(LoadedModel& model, const TableRequest& request, int steps,
                                         double interval = 0);

}  // namespace lamina
