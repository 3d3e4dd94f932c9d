#include "report/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "audio/sound_kind.h"
#include "config/yaml.h"
#include "prepare/data_options.h"
#include "prepare/scoring.h"
#include "report/chart.h"
#include "report/graph.h"
#include "report/tables.h"
#include "series/series_kind.h"
#include "train/decisions.h"

namespace lamina {
namespace {

constexpr std::size_t metric_cards = 3;
constexpr std::size_t max_column_rows = 100;
/// A class is rare if it has less than this fraction of the mean number of rows per class.
constexpr double rare_share = 0.5;
constexpr double large_skewness = 1.5;

std::string file_names(Value files) {
  Value section = Value::map({{"train", std::move(files)}});
  std::vector<std::string> names;
  for_each_data_path(section,
                     [&](Value& path) { names.push_back(std::filesystem::path(path.text()).filename().string()); });
  return join(names, " and ");
}

std::string cell_text(const Value& value) {
  if (value.is_number()) return value.number() == 0 ? "" : count_text(value.integer());
  return value.is_text() ? value.text() : "";
}

/// In a wide table, neighbours of one type and role without gaps share a row.
TextTable column_table(const std::vector<Value>& columns) {
  const bool is_wide = columns.size() > max_column_rows / 2;
  const auto are_alike = [&](const Value& a, const Value& b) {
    return is_wide && a.at("type") == b.at("type") && a.at("role") == b.at("role") &&
           cell_text(a.at("missing")).empty() && cell_text(b.at("missing")).empty();
  };
  TextTable rows = {{"column", "type", "role", "missing", "detail"}};
  std::size_t first = 0;
  while (first < columns.size() && rows.size() <= max_column_rows) {
    std::size_t end = first + 1;
    while (end < columns.size() && are_alike(columns[first], columns[end])) ++end;
    std::vector<std::string> row;
    for (const char* key : {"name", "type", "role", "missing", "detail"})
      row.push_back(cell_text(columns[first].at(key)));
    if (end > first + 1) {
      row.front() += " to " + cell_text(columns[end - 1].at("name"));
      row.back() = count_text(static_cast<std::int64_t>(end - first)) + " columns";
    }
    rows.push_back(std::move(row));
    first = end;
  }
  if (first < columns.size())
    rows.push_back({fmt::format("and {} more", count_text(static_cast<std::int64_t>(columns.size() - first)))});
  return rows;
}

std::string metrics_remark(const Preprocessing& preprocessing) {
  if (audio::settings_of(preprocessing)) {
    return "A row is a frame. LSD, the log-spectral distance, and segmental SNR are in dB, on the resynthesised sound. "
           "RMSE is on ln power. The training figures are from an excerpt.";
  }
  if (series::window_of(preprocessing)) {
    return "MASE is the absolute error over that of repeating the last season in the rows before, as a mean over the "
           "series. NMSE is the squared error over that of the training rows' mean. The closed loop feeds its own "
           "forecasts back; all others see the true past. The linear baseline is an autoregression, fitted on the "
           "training rows.";
  }
  if (preprocessing.task == Task::several)
    return "The loss is the weighted sum of the losses. The baseline predicts the training rows' mean or class shares.";
  if (preprocessing.task != Task::regression)
    return "The baseline predicts the training rows' class shares for every row.";
  return "The baseline predicts the training rows' mean for every row. The loss is on the scale that the model trains "
         "on, and the rest in the target's units.";
}

/// Whether a few large values would dominate a squared error. `truth` is [row][target].
bool is_skewed(std::span<const double> truth, std::size_t targets) {
  if (targets != 1 || truth.empty()) return false;
  const Summary summary = Summary::of(truth);
  double cubes = 0;
  for (const double value : truth) cubes += std::pow(value - summary.mean, 3);
  return std::abs(cubes) * std::sqrt(static_cast<double>(truth.size())) >
         large_skewness * std::pow(summary.squares, 1.5);
}

/// Accuracy says little where a class is rare, and so does RMSE where the target has a long tail.
std::vector<std::string> leading_metrics(const Dataset& data) {
  const Preprocessing& preprocessing = data.preprocessing;
  const std::vector<std::int64_t>& counts = preprocessing.class_counts;
  if (!counts.empty()) {
    const double rare =
        rare_share * std::reduce(counts.begin(), counts.end(), 0.0) / static_cast<double>(counts.size());
    const std::optional<std::size_t> positive = preprocessing.positive_class();
    if (positive && static_cast<double>(counts[*positive]) < rare) return {"pr_auc", "recall", "precision"};
    if (static_cast<double>(std::ranges::min(counts)) < rare) return {"balanced_accuracy", "roc_auc", "log_loss"};
    return {"accuracy", "roc_auc", "log_loss"};
  }
  if (preprocessing.task == Task::several) {
    std::vector<std::string> each;
    for (std::size_t i = 0; i < std::min(preprocessing.targets.size(), metric_cards); ++i) {
      each.push_back(fmt::format("targets.{}.{}", preprocessing.targets[i].name,
                                 metric_specs(preprocessing.task_of(i)).front().name));
    }
    return each;
  }
  if (preprocessing.task == Task::multi_label) return {"f1", "pr_auc", "roc_auc"};
  if (preprocessing.kind == plain_table_kind() && is_skewed(data.train.scored().truth, preprocessing.targets.size()))
    return {"mae", "rmse", "r2"};
  std::vector<std::string> first;
  for (const MetricSpec& metric : metric_specs(preprocessing)) first.push_back(metric.name);
  first.resize(std::min(first.size(), metric_cards));
  return first;
}

}  // namespace

std::string report_title(const Dataset& data) {
  const Preprocessing& preprocessing = data.preprocessing;
  const std::string files = file_names(data.config.at("train"));
  if (audio::settings_of(preprocessing)) return "Enhancing speech, trained on " + files;
  const bool has_named_target = preprocessing.has_header && preprocessing.target_columns.size() == 1;
  return has_named_target
             ? fmt::format("Predicting {} from {}", preprocessing.columns[preprocessing.target_columns.front()], files)
             : "A model of " + files;
}

Html headline_cards(const Value& summary, const Dataset& data) {
  const Preprocessing& preprocessing = data.preprocessing;
  const std::string part = headline_part(summary);
  Html cards;
  for (const std::string& metric : leading_metrics(data)) {
    std::string label = fmt::format("{} {}", part, metric);
    std::ranges::replace(label, '_', ' ');
    const Value::Entry baseline = named_baselines(summary.at("baseline").at(part), preprocessing).front();
    cards += card(label, number_text(metric_named(summary.at(part), metric)),
                  baseline.key + " " + number_text(metric_named(baseline.value, metric)));
  }
  cards += card("time", seconds_text(summary.at("seconds").number()),
                count_text(summary.at("parameters").integer()) + " parameters");
  return side_by_side(cards);
}

Html results_section(const Value& summary, const Preprocessing& preprocessing) {
  std::string remark = metrics_remark(preprocessing);
  if (summary.at("test").is_null()) {
    remark += summary.at("validation").is_null()
                  ? " No rows were held out, so these figures say nothing of new data."
                  : " The validation rows chose the epoch, so their figures may flatter the model a little.";
  }
  const std::string loss = baseline_warning(summary, preprocessing);
  const Html warning = loss.empty() ? Html() : Html::element("p", Html::element("strong", loss));
  const std::string part = headline_part(summary);
  Html remarks;
  for (const std::string& text : metrics_remarks(summary.at(part), preprocessing, part + " rows"))
    remarks += Html::element("p", text);
  if (const std::string text = common_positive_warning(preprocessing); !text.empty())
    remarks += Html::element("p", Html::element("strong", text));
  if (summary.find("folds") != nullptr)
    remark += " The folds' rows are of the best trial, and the spread is their standard deviation.";
  Html tables;
  for (const TextTable& rows : metrics_tables(summary, preprocessing)) tables += table(rows);
  return section("Results", warning + tables + remarks + note(remark));
}

Html curves_section(const TrialProgress& progress) {
  Series train{"train"}, validation{"validation", Series::Mark::line, 1}, best{"saved model", Series::Mark::ring, 2};
  Series rate{"", Series::Mark::line, 3};
  double epoch = 0;
  for (const EpochRecord& record : progress.history) {
    train.points.push_back({++epoch, record.train_loss});
    validation.points.push_back({epoch, record.validation_loss});
    rate.points.push_back({epoch, record.lr});
  }
  if (progress.best_epoch > 0) best.points.push_back({static_cast<double>(progress.best_epoch), progress.best_loss()});
  const Axis epochs{"epoch", false, true};
  return section(
      "Learning curves",
      figures(chart(epochs, {"loss", true}, {train, validation, best}) + chart(epochs, {"learning rate"}, {rate})) +
          note("The training loss is the mean over each epoch's batches, with dropout and other noise on."));
}

Html model_section(const Recipe& recipe, const std::string& file) {
  TextTable training = {{"training", ""}};
  for (auto& row : training_rows(recipe)) training.push_back(std::move(row));
  const Model& model = recipe.model();
  const TextTable layers = layer_table(model);
  const Html shown = has_branches(model)
                         ? Html::element("pre", {{"class", "graph"}}, table_text(with_graph(layers, model)))
                         : table(layers);
  return section("Model", shown + table(training) + listing(file, to_yaml(recipe.config)));
}

Html data_section(const Dataset& data) {
  TextTable parts = {{"part", "rows", "from"}};
  for (const char* name : part_names) {
    if (part_named(data, name).count() == 0) continue;
    const std::string files = file_names(data.config.at(name));
    parts.push_back(
        {name, count_text(part_named(data, name).count()), files.empty() ? "held out of the training file" : files});
  }
  return section("Data", table(parts) + table(column_table(data.columns.items())));
}

Html timing_section(const Value& summary) {
  TextTable rows = {{"stage", "seconds"}};
  for (const auto& [key, label] : {std::pair{"earlier", "before the last resume"},
                                   {"read", "reading the data"},
                                   {"prepare", "preparing the model and the device"},
                                   {"train", "training and validation"},
                                   {"finish", "saving and final metrics"}}) {
    const double seconds = summary.at("timing").at(key).number();
    if (seconds > 0) rows.push_back({label, fmt::format("{:.3f}", seconds)});
  }
  const Value& step = summary.at("us_per_step");
  return section("Timing",
                 table(rows) + note(fmt::format("{} steps{} on {} ({}), in {}, by the path '{}'.",
                                                count_text(summary.at("steps").integer()),
                                                step.is_null() ? "" : " of " + number_text(step) + " µs",
                                                summary.at("device").text(), summary.at("device_description").text(),
                                                summary.at("precision").text(), summary.at("path").text())));
}

std::string run_report(const Results& results, const Recipe& recipe, const Dataset& data,
                       const TrialProgress& progress) {
  const Value& summary = results.summary;
  return page(report_title(data), outcome_text(summary),
              headline_cards(summary, data) + results_section(summary, data.preprocessing) +
                  predictions_section(results, recipe.model(), data) + probabilities_section(results, data) +
                  importance_section(results) + curves_section(progress) + model_section(recipe) + data_section(data) +
                  timing_section(summary));
}

}  // namespace lamina
