#include "data/metrics.h"

#include <algorithm>
#include <cmath>

#include "data/audio/quality.h"
#include "data/read/cells.h"
#include "data/series/windows.h"
#include "data/stream/part_store.h"
#include "data/tally.h"

namespace lamina {

Value decoded_metrics(std::span<const double> decoded, std::span<const std::string> per_target, const Part& part,
                      const Preprocessing& preprocessing) {
  MetricTally tally(preprocessing, per_target, false);
  tally.add(decoded, part);
  Value metrics = tally.metrics();
  if (preprocessing.audio)
    audio::add_quality(metrics, audio::predicted_spectra(decoded, part, preprocessing), part, *preprocessing.audio);
  return metrics;
}

std::span<const MetricSpec> metric_specs(Task task) {
  static const std::vector<MetricSpec> of_classes = {
      {"accuracy", true}, {"balanced_accuracy", true}, {"f1", true}, {"roc_auc", true}, {"log_loss", false}};
  static const std::vector<MetricSpec> of_values = {{"rmse", false}, {"mae", false}, {"r2", true}};
  return task == Task::regression ? of_values : of_classes;
}

std::span<const MetricSpec> metric_specs(const Preprocessing& preprocessing) {
  static const std::vector<MetricSpec> of_series = {{"rmse", false}, {"nmse", false}, {"mae", false}, {"r2", true}};
  static const std::vector<MetricSpec> of_sound = {{"rmse", false}, {"lsd", false}, {"segmental_snr", true}};
  if (preprocessing.window) return of_series;
  return preprocessing.audio ? of_sound : metric_specs(preprocessing.task);
}

Value compute_metrics(const Outputs& outputs, const Part& part, const Preprocessing& preprocessing) {
  return decoded_metrics(decode_outputs(outputs, part.count(), preprocessing), outputs.per_target, part, preprocessing);
}

Value baseline_metrics(const Part& whole, const Preprocessing& preprocessing) {
  const PartStore* store = store_of(whole);
  MetricTally tally(preprocessing, {}, store != nullptr);
  if (store != nullptr) {
    const auto outputs = std::ssize(preprocessing.classes) + std::ssize(preprocessing.targets);
    for_each_range(whole.count(), rows_in_piece(store->form.inputs, outputs),
                   [&](RowRange range) { tally.add_baseline(store->read(range)); });
    return tally.brief_metrics();
  }
  const Part& part = whole.scored();
  tally.add_baseline(part);
  Value metrics = tally.brief_metrics();
  if (preprocessing.audio) audio::add_quality(metrics, {}, part, *preprocessing.audio);
  if (part.series) {
    metrics.set("last_value", decoded_metrics(part.series->last_value, {}, part, preprocessing));
    metrics.set("linear", decoded_metrics(part.series->linear, {}, part, preprocessing));
  }
  return metrics;
}

std::vector<double> decode_outputs(const Outputs& outputs, std::int64_t rows, const Preprocessing& preprocessing) {
  std::vector<double> decoded;
  if (preprocessing.task == Task::classification) {
    if (std::ssize(outputs.values) != rows) return {outputs.values.begin(), outputs.values.end()};
    for (const double probability : outputs.values) decoded.insert(decoded.end(), {1 - probability, probability});
    return decoded;
  }
  if (preprocessing.audio && audio::predicts_gain(*preprocessing.audio))
    return {outputs.values.begin(), outputs.values.end()};
  const std::size_t each = std::max<std::size_t>(outputs.per_target.size(), 1);
  decoded.reserve(outputs.values.size());
  while (decoded.size() < outputs.values.size()) {
    for (const Target& target : preprocessing.targets) {
      for (std::size_t i = 0; i < each; ++i) decoded.push_back(target.scaler.invert(outputs.values[decoded.size()]));
    }
  }
  return decoded;
}

std::size_t central_output(std::span<const std::string> names) {
  const auto distance = [](const std::string& name) {
    return name.starts_with('q') ? std::abs(tables::parse_number(name.substr(1), '.').value_or(2) - 0.5) : 2;
  };
  return std::ranges::min_element(names, {}, distance) - names.begin();
}

std::size_t predicted_class(std::span<const double> probabilities) {
  return std::ranges::max_element(probabilities) - probabilities.begin();
}

}  // namespace lamina
