#include "tables.h"

#include <fmt/core.h>

#include "config/yaml.h"
#include "data/metrics.h"

namespace lamina {

std::string options_text(const Value& component) {
  std::vector<std::string> options;
  for (const auto& [key, value, place] : component.entries()) {
    const bool holds_components = value.is_list() && !value.items().empty() && value.items().front().is_map();
    if (key == "type" || key == "name" || value.is_null() || holds_components) continue;
    options.push_back(key + ": " + to_yaml_line(value));
  }
  return join(options);
}

std::int64_t parameter_count(const Model& model, const Layer& layer) {
  std::int64_t count = 0;
  for (const int index : layer.tensors) count += model.tensors[index].is_parameter ? model.tensors[index].size() : 0;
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
  rows.push_back({"loss", model.loss.plugin.spec.type, "", "", options_text(model.loss.options)});
  return rows;
}

TextTable training_rows(const Recipe& recipe) {
  TextTable rows;
  for (const char* key : {"optimizer", "schedule"}) {
    Value component = recipe.config.at(key);
    if (component.find("momentum_from") != nullptr && component.at("momentum_from").is_null())
      component.erase("momentum_epochs");
    rows.push_back({key, fmt::format("{} ({})", component.at("type").text(), options_text(component))});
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

TextTable metrics_table(const Value& summary, Task task) {
  TextTable rows = {{"", "rows", "loss"}};
  for (const MetricSpec& metric : metric_specs(task)) rows.front().push_back(metric.name);
  const auto add_row = [&](const std::string& label, const std::string& count, const Value& metrics) {
    std::vector<std::string> row = {label, count};
    for (std::size_t column = row.size(); column < rows.front().size(); ++column) {
      const Value* value = metrics.find(rows.front()[column]);
      row.push_back(value != nullptr ? number_text(*value) : "");
    }
    rows.push_back(std::move(row));
  };
  for (const char* part : part_names) {
    if (summary.at(part).is_null()) continue;
    add_row(part, count_text(summary.at("rows").at(part).integer()), summary.at(part));
  }
  const std::string last = headline_part(summary);
  add_row("baseline (" + last + ")", "", summary.at("baseline").at(last));
  return rows;
}

}  // namespace lamina
