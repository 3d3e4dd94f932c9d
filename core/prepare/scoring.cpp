#include "prepare/scoring.h"

#include <algorithm>
#include <cmath>

#include "base/large_vector.h"
#include "base/parallel_ranges.h"
#include "prepare/data_kind.h"
#include "prepare/large_part.h"
#include "prepare/part_store.h"
#include "prepare/target_groups.h"
#include "table/cells.h"

namespace lamina {
namespace {

constexpr std::string_view of_target = "targets.";

/// Without `targets`, the outputs are taken as they are.
void decode_targets(const Outputs& row, Task task, std::span<const Target> targets, std::span<double> decoded) {
  const std::span<const double> outputs = row.values;
  if (task == Task::classification && outputs.size() == 1) {
    decoded[1] = outputs[0];
    decoded[0] = 1 - decoded[1];
  } else if (task == Task::classification || targets.empty()) {
    std::ranges::copy(outputs, decoded.begin());
  } else {
    std::size_t at = 0;
    for (const Target& target : targets) {
      for (std::size_t i = 0; i < outputs_for_each(row.per_target); ++i, ++at)
        decoded[at] = row.units.empty() ? target.scaler.invert(outputs[at])
                                        : in_units(target.scaler, row.units[i]).invert(outputs[at]);
    }
  }
}

void undo_scaling(const OutputScaling& scaling, std::size_t rows, std::vector<double>& values) {
  const std::size_t columns = scaling.units.size() / rows, targets = scaling.origins.size() / rows;
  const std::size_t each = values.size() / scaling.origins.size();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t target = i / each, column = target / targets * columns + target % columns;
    values[i] = std::max(scaling.origins[target] + scaling.units[column] * values[i], scaling.floors[column]);
  }
}

}  // namespace

Value decoded_metrics(std::span<const double> decoded, std::span<const std::string> per_target, const Part& part,
                      const Preprocessing& preprocessing) {
  MetricTally tally(preprocessing, per_target, false);
  tally.add(decoded, part);
  Value metrics = tally.metrics();
  preprocessing.kind->add_metrics(metrics, decoded, part, preprocessing);
  return metrics;
}

std::span<const MetricSpec> metric_specs(Task task) {
  return task == Task::regression ? RegressionMetrics::specs() : ClassificationMetrics::specs();
}

std::vector<MetricSpec> metric_specs(const Preprocessing& preprocessing) {
  if (preprocessing.task != Task::several) {
    const std::span<const MetricSpec> specs = preprocessing.kind->metric_specs(preprocessing.task);
    return {specs.begin(), specs.end()};
  }
  std::vector<MetricSpec> specs;
  for (std::size_t i = 0; i < preprocessing.targets.size(); ++i) {
    for (const MetricSpec& spec : metric_specs(preprocessing.task_of(i)))
      specs.push_back(
          {std::string(of_target) + preprocessing.targets[i].name + "." + spec.name, spec.higher_is_better});
  }
  return specs;
}

const Value* find_metric(const Value& metrics, std::string_view name) {
  const Value* targets = metrics.find("targets");
  if (targets == nullptr || !name.starts_with(of_target)) return metrics.find(name);
  const std::size_t dot = name.rfind('.');
  const Value* target = targets->find(name.substr(of_target.size(), dot - of_target.size()));
  return target == nullptr ? nullptr : target->find(name.substr(dot + 1));
}

const Value& metric_named(const Value& metrics, std::string_view name) {
  const Value* found = find_metric(metrics, name);
  return found != nullptr ? *found : metrics.at(name);
}

Value compute_metrics(const Outputs& outputs, const Part& part, const Preprocessing& preprocessing) {
  return decoded_metrics(decode_outputs(outputs, *part.samples, preprocessing), outputs.per_target, part,
                         preprocessing);
}

Value baseline_metrics(const Part& whole, const Preprocessing& preprocessing) {
  if (has_many_scores(whole, preprocessing)) return baseline_in_pieces(whole, preprocessing);
  const PartStore* store = store_of(whole);
  MetricTally tally(preprocessing, {}, store != nullptr);
  if (store != nullptr) {
    const auto outputs = std::ssize(preprocessing.classes) + std::ssize(preprocessing.targets);
    for_each_range(whole.count(), rows_in_piece(store->stored_inputs(), outputs),
                   [&](RowRange range) { tally.add_baseline(store->read(range)); });
    return tally.brief_metrics();
  }
  const Part& part = whole.scored();
  tally.add_baseline(part);
  Value metrics = tally.brief_metrics();
  preprocessing.kind->add_baselines(metrics, part, preprocessing);
  return metrics;
}

Scaler in_units(const Scaler& of_target, Units units) {
  if (units == Units::value) return of_target;
  return {.divisor = units == Units::spread ? std::abs(of_target.divisor) : 1};
}

void decode_row(const Outputs& row, const Preprocessing& preprocessing, std::span<double> decoded) {
  if (preprocessing.task != Task::several) {
    const bool is_scaled = preprocessing.kind->has_scaled_outputs();
    decode_targets(row, preprocessing.task, is_scaled ? preprocessing.targets : std::span<const Target>(), decoded);
    return preprocessing.calibration.apply(decoded);
  }
  std::span<const double> outputs = row.values;
  for (const TargetGroup& group : preprocessing.groups) {
    decode_targets({outputs.first(group.outputs()), group.per_target, group.units}, group.task,
                   std::span(preprocessing.targets).subspan(group.first, group.count), decoded);
    outputs = outputs.subspan(group.outputs());
    decoded = decoded.subspan(group.decoded_width());
  }
}

std::vector<double> decode_outputs(const Outputs& outputs, const Samples& samples, const Preprocessing& preprocessing) {
  const std::int64_t rows = samples.count;
  if (rows == 0) return {};
  const std::size_t width = outputs.values.size() / rows;
  const std::size_t decoded_width = std::max(width, preprocessing.classes.size()) +
                                    std::ranges::count(preprocessing.groups, true, &TargetGroup::has_one_output);
  std::vector<double> decoded = large_vector<double>(rows * decoded_width);
  parallel_for_items(rows, [&](std::int64_t row) {
    decode_row({outputs.values.subspan(row * width, width), outputs.per_target, outputs.units}, preprocessing,
               std::span(decoded).subspan(row * decoded_width, decoded_width));
  });
  if (samples.output_scaling) undo_scaling(*samples.output_scaling, rows, decoded);
  return decoded;
}

std::optional<double> quantile_level(const std::string& name) {
  return name.starts_with('q') ? tables::parse_number(name.substr(1), '.') : std::nullopt;
}

bool has_unknown_outputs(std::span<const std::string> names) {
  return std::ranges::any_of(names, [](const std::string& name) { return !quantile_level(name); });
}

std::size_t central_output(std::span<const std::string> names) {
  const auto distance = [](const std::string& name) { return std::abs(quantile_level(name).value_or(2) - 0.5); };
  return std::ranges::min_element(names, {}, distance) - names.begin();
}

MetricTally::MetricTally(const Preprocessing& preprocessing, std::span<const std::string> per_target, bool is_bounded)
    : has_groups_(preprocessing.task == Task::several),
      scorer_(has_groups_ ? score_groups(preprocessing, is_bounded)
                          : preprocessing.kind->scorer(preprocessing, per_target, is_bounded)) {}

Value MetricTally::brief_metrics() const {
  Value brief = metrics();
  brief.erase("confusion");
  if (!has_groups_) brief.erase("targets");
  return brief;
}

}  // namespace lamina
