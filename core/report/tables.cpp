#include "report/tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "audio/sound_kind.h"
#include "config/yaml.h"
#include "prepare/scoring.h"
#include "prepare/target_groups.h"
#include "series/series_kind.h"
#include "table/text.h"

namespace lamina {
namespace {

constexpr std::size_t most_remarks = 5;

/// Empty unless the model predicts quantiles.
std::string coverage_text(const Value& metrics, const std::string& rows) {
  const Value* coverage = metrics.find("coverage");
  if (coverage == nullptr) return "";
  std::vector<std::pair<double, const Value::Entry*>> levels;
  for (const Value::Entry& entry : coverage->entries()) {
    const auto level = quantile_level(entry.key);
    if (level && entry.value.is_number()) levels.emplace_back(*level, &entry);
  }
  if (levels.empty()) return "";
  const auto [low, high] = std::ranges::minmax(levels);
  const double covered = 100 * high.second->value.number();
  if (low == high)
    return fmt::format("Coverage: {:.1f}% of the {} lie at or below {}, and {:.4g}% should.", covered, rows,
                       high.second->key, 100 * high.first);
  return fmt::format("Coverage: {:.1f}% of the {} lie between {} and {}, and {:.4g}% should.",
                     covered - 100 * low.second->value.number(), rows, low.second->key, high.second->key,
                     100 * (high.first - low.first));
}

/// With a `target`, the metrics are that one's own.
TextTable metrics_table(const Value& summary, const Preprocessing& preprocessing, const std::string& target,
                        const std::vector<std::string>& names) {
  const std::string prefix = target.empty() ? "" : "targets." + target + ".";
  TextTable rows = {{tables::printable(target), "rows"}};
  rows.front().insert(rows.front().end(), names.begin(), names.end());
  const auto add_row = [&](const std::string& label, const Value& count, const Value& metrics) {
    std::vector<std::string> row = {label, count.is_null() ? "" : count_text(count.integer())};
    for (const std::string& name : names) {
      const Value* value = find_metric(metrics, prefix + name);
      row.push_back(value != nullptr ? number_text(*value) : "");
    }
    rows.push_back(std::move(row));
  };
  for (const char* part : part_names) {
    const Value& metrics = summary.at(part);
    if (metrics.is_null()) continue;
    add_row(part, target.empty() ? summary.at("rows").at(part) : metric_named(metrics, prefix + "rows"), metrics);
    const Value* folds = summary.find("folds");
    // The summary has no figures over the folds for single targets.
    if (folds == nullptr || !target.empty() || part != std::string_view("validation")) continue;
    add_row(fmt::format("mean of {} folds", folds->at("count").integer()), {}, folds->at("mean"));
    add_row("spread of the folds", {}, folds->at("spread"));
  }
  if (target.empty() && !preprocessing.groups.empty()) return rows;
  const std::string last = headline_part(summary);
  if (const Value* loop = summary.at(last).find("closed_loop"))
    add_row("closed loop (" + last + ")", loop->at("rows"), *loop);
  for (const auto& [name, metrics, place] : named_baselines(summary.at("baseline").at(last), preprocessing))
    add_row(name + " (" + last + ")", {}, metrics);
  return rows;
}

/// The options of a component, without those that are null: "units: 128, bias: true".
std::string options_text(const Value& component) {
  std::vector<std::string> options;
  for (const auto& [key, value, place] : component.entries()) {
    const bool holds_components = value.is_list() && !value.items().empty() && value.items().front().is_map();
    if (key == "type" || key == "name" || value.is_null() || holds_components) continue;
    options.push_back(key + ": " + to_yaml_line(value));
  }
  return join(options);
}

}  // namespace

std::string component_text(const Value& component) {
  const std::string options = options_text(component);
  return component.at("type").text() + (options.empty() ? "" : " (" + options + ")");
}

std::int64_t parameter_count(const Model& model, const Layer& layer) {
  std::int64_t count = 0;
  for (const int index : layer.tensors) {
    const TensorInfo& tensor = model.tensors[index];
    count += tensor.is_parameter && !tensor.is_shared() ? tensor.size() : 0;
  }
  return count;
}

TextTable layer_table(const Model& model) {
  TextTable rows = {{"layer", "type", "width", "parameters", "options"},
                    {"input", "", count_text(model.input_width())}};
  for (const Layer& layer : model.layers) {
    const std::int64_t parameters = parameter_count(model, layer);
    rows.push_back({layer.name, layer.plugin.spec.type + (layer.frozen ? " (frozen)" : ""),
                    count_text(layer.output_width), parameters > 0 ? count_text(parameters) : "",
                    options_text(layer.options)});
  }
  for (const Head& head : model.heads)
    rows.push_back({head.loss.name, head.loss.plugin.spec.type, "", "", options_text(head.loss.options)});
  return rows;
}

TextTable training_rows(const Recipe& recipe) {
  TextTable rows;
  for (const char* key : {"optimizer", "schedule"}) {
    Value component = recipe.config.at(key);
    if (component.find("momentum_from") != nullptr && component.at("momentum_from").is_null())
      component.erase("momentum_epochs");
    rows.push_back({key, component_text(component)});
  }
  rows.push_back({"epochs", fmt::format("{}{}, each of {} steps of {} rows, in {}", recipe.patience > 0 ? "up to " : "",
                                        count_text(recipe.epochs), count_text(recipe.steps_per_epoch),
                                        count_text(recipe.job.batch_size), precision_name(recipe.job.precision))});
  return rows;
}

std::string headline_part(const Value& summary) {
  if (!summary.at("test").is_null()) return "test";
  return summary.at("validation").is_null() ? "train" : "validation";
}

std::vector<MetricSpec> shown_metrics(const Preprocessing& preprocessing) {
  std::vector<MetricSpec> shown;
  for (const TargetGroup& group : preprocessing.groups) {
    for (const std::string& target : names_of(preprocessing, group)) {
      for (const MetricSpec& metric : shown_metrics(alone(preprocessing, group)))
        shown.push_back({fmt::format("targets.{}.{}", target, metric.name), metric.higher_is_better});
    }
  }
  if (!shown.empty()) return shown;
  for (const MetricSpec& metric : metric_specs(preprocessing)) {
    const bool has_positives = preprocessing.positive_class() || preprocessing.task == Task::multi_label;
    if (has_positives || !ClassificationMetrics::is_later_metric(metric.name)) shown.push_back(metric);
  }
  return shown;
}

std::vector<std::string> metrics_remarks(const Value& metrics, const Preprocessing& preprocessing,
                                         const std::string& rows) {
  std::vector<std::string> remarks;
  if (const std::optional<std::size_t> positive = preprocessing.positive_class()) {
    const std::optional<double> threshold = preprocessing.decision.threshold;
    remarks.push_back(
        fmt::format("f1, precision, recall and pr_auc are about the positive class, {}{}.",
                    tables::in_quotes(preprocessing.classes[*positive]),
                    threshold ? ", which is predicted from a probability of " + number_text(*threshold) : ""));
  }
  for (const TargetGroup& group : preprocessing.groups) {
    for (const std::string& remark : metrics_remarks(Value::map(), alone(preprocessing, group), rows))
      remarks.push_back(tables::printable(preprocessing.targets[group.first].name) + ": " + remark);
  }
  if (const Value* targets = metrics.find("targets")) {
    for (const Value::Entry& target :
         std::span(targets->entries()).first(std::min(targets->entries().size(), most_remarks))) {
      if (const std::string text = coverage_text(target.value, rows); !text.empty())
        remarks.push_back(tables::printable(target.key) + ": " + text);
    }
  } else if (std::string text = coverage_text(metrics, rows); !text.empty()) {
    remarks.push_back(std::move(text));
  }
  return remarks;
}

std::vector<TextTable> metrics_tables(const Value& summary, const Preprocessing& preprocessing) {
  const auto names_in = [](const Preprocessing& task) {
    std::vector<std::string> names;
    for (const MetricSpec& metric : shown_metrics(task)) names.push_back(metric.name);
    return names;
  };
  std::vector<std::string> names = preprocessing.groups.empty() ? names_in(preprocessing) : std::vector<std::string>();
  names.insert(names.begin(), "loss");
  std::vector<TextTable> tables = {metrics_table(summary, preprocessing, "", names)};
  for (const TargetGroup& group : preprocessing.groups) {
    for (const std::string& target : names_of(preprocessing, group))
      tables.push_back(metrics_table(summary, preprocessing, target, names_in(alone(preprocessing, group))));
  }
  return tables;
}

std::vector<Value::Entry> named_baselines(const Value& baseline, const Preprocessing& preprocessing) {
  if (!series::window_of(preprocessing))
    return {{audio::settings_of(preprocessing) ? "unprocessed" : "baseline", baseline}};
  std::vector<Value::Entry> all = {
      {"linear", baseline.at("linear")}, {"last value", baseline.at("last_value")}, {"mean", baseline}};
  if (series::window_of(preprocessing)->season > 1 && baseline.find("seasonal") != nullptr)
    all.insert(all.begin(), {"seasonal naive", baseline.at("seasonal")});
  return all;
}

TextTable snr_table(const Value& metrics, const Value& baseline) {
  const Value* bands = metrics.find("by_snr");
  if (bands == nullptr || bands->items().empty()) return {};
  TextTable rows = {{"input SNR", "clips", "LSD before", "after", "segmental SNR before", "after"}};
  for (const Value& after : bands->items()) {
    const Value& before = baseline.at("by_snr").items()[rows.size() - 1];
    rows.push_back({fmt::format("{} dB", after.at("snr").number()), count_text(after.at("utterances").integer())});
    for (const char* key : {"lsd", "segmental_snr"}) {
      for (const Value* side : {&before, &after}) rows.back().push_back(fmt::format("{:.2f}", side->at(key).number()));
    }
  }
  return rows;
}

std::string results_text(const Value& summary, const Preprocessing& preprocessing) {
  const std::string part = headline_part(summary);
  const TextTable by_snr = snr_table(summary.at(part), summary.at("baseline").at(part));
  std::string text;
  for (const TextTable& rows : metrics_tables(summary, preprocessing))
    text += (text.empty() ? "" : "\n") + table_text(rows);
  for (const std::string& remark : metrics_remarks(summary.at(part), preprocessing, part + " rows"))
    text += remark + "\n";
  return text + (by_snr.empty() ? "" : "\n" + table_text(by_snr));
}

}  // namespace lamina
