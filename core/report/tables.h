#pragma once

#include <string>

#include "metrics/metrics.h"
#include "report/text.h"
#include "train/recipe.h"

namespace lamina {

/// The names of the parts of the data, as summary.json has them.
inline constexpr const char* part_names[] = {"train", "validation", "test"};

/// The type of a component and those of its options that are not null: "Linear (units: 128, bias: true)".
std::string component_text(const Value& component);

/// A row for each layer: its name, type, output width, parameters and options.
TextTable layer_table(const Model& model);

/// Two cells each for the optimizer, the schedule and the batches.
TextTable training_rows(const Recipe& recipe);

/// The part of the data that says most about new rows: "test" if the run has it, or else "validation" or "train".
std::string headline_part(const Value& summary);

/// Those of `metric_specs` that a table shows. Without a positive class, it leaves out `precision`, `recall` and
/// `pr_auc`.
std::vector<MetricSpec> shown_metrics(const Preprocessing& preprocessing);

/// Sentences to stand under a table of `metrics`, on the positive class and on the coverage of quantiles. `rows` is
/// what those were scored on, such as "test rows".
std::vector<std::string> metrics_remarks(const Value& metrics, const Preprocessing& preprocessing,
                                         const std::string& rows);

/// A row for each part of the data in a run's summary, with its metrics, and one for the trivial baseline.
/// With a list of losses, the first has only the loss, and one for each target follows.
std::vector<TextTable> metrics_tables(const Value& summary, const Preprocessing& preprocessing);

/// The metrics of each simple predictor that `baseline_metrics` holds, under its name in a table.
std::vector<Value::Entry> named_baselines(const Value& baseline, const Preprocessing& preprocessing);

/// The quality of sound for each signal-to-noise ratio of the input, before and after. Empty for other data.
TextTable snr_table(const Value& metrics, const Value& baseline);

/// The tables of a finished run, for a terminal.
std::string results_text(const Value& summary, const Preprocessing& preprocessing);

std::int64_t parameter_count(const Model& model, const Layer& layer);

}  // namespace lamina
