#include "data/metrics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/parallel.h"
#include "data/audio/quality.h"
#include "data/read/cells.h"
#include "data/scaler.h"
#include "data/series/windows.h"

namespace lamina {
namespace {

constexpr double undefined = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t most_confusion_classes = 1000;

Value number_or_null(double number) { return std::isnan(number) ? Value() : Value(number); }

double mean_of_defined(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  return values.empty() ? undefined : mean_of(values);
}

/// Class labels, and a row of probabilities for each.
struct Classified {
  std::span<const std::int32_t> labels;
  std::span<const double> probabilities;
  std::size_t classes;

  std::span<const double> row(std::size_t i) const { return probabilities.subspan(i * classes, classes); }
};

/// The chance that a row of this class scores above one of another, with a tie counting half.
double roc_auc(const Classified& rows, std::int32_t label) {
  std::vector<double> positives;
  for (std::size_t i = 0; i < rows.labels.size(); ++i) {
    if (std::isnan(rows.row(i)[label])) return undefined;
    if (rows.labels[i] == label) positives.push_back(rows.row(i)[label]);
  }
  std::ranges::sort(positives);
  double wins = 0;
  for (std::size_t i = 0; i < rows.labels.size(); ++i) {
    if (rows.labels[i] == label) continue;
    const auto [tied, above] = std::equal_range(positives.begin(), positives.end(), rows.row(i)[label]);
    wins += static_cast<double>(positives.end() - above) + static_cast<double>(above - tied) / 2;
  }
  return wins / (static_cast<double>(positives.size()) * static_cast<double>(rows.labels.size() - positives.size()));
}

/// Rows are scaled to sum to 1, since a model trained with a loss of values need not give probabilities.
double log_loss(const Classified& rows) {
  constexpr double least = std::numeric_limits<double>::epsilon();
  double total = 0;
  for (std::size_t i = 0; i < rows.labels.size(); ++i) {
    double sum = 0;
    for (const double probability : rows.row(i)) sum += std::max(probability, least);
    total -= std::log(std::max(rows.row(i)[rows.labels[i]], least) / sum);
  }
  return total / static_cast<double>(rows.labels.size());
}

Value class_metrics(const Classified& rows) {
  const std::size_t classes = rows.classes;
  std::vector<double> actual(classes), chosen(classes), hits(classes);
  std::vector<std::int64_t> confusion(classes <= most_confusion_classes ? classes * classes : 0);
  for (std::size_t i = 0; i < rows.labels.size(); ++i) {
    const std::size_t label = rows.labels[i];
    const std::size_t choice = predicted_class(rows.row(i));
    ++actual[label];
    ++chosen[choice];
    hits[label] += choice == label;
    if (!confusion.empty()) ++confusion[label * classes + choice];
  }
  // 0 / 0 leaves out a class that does not occur.
  std::vector<double> recall(classes), f1(classes), auc(classes);
  parallel_for(static_cast<std::int64_t>(classes), [&](std::int64_t c) {
    recall[c] = hits[c] / actual[c];
    f1[c] = 2 * hits[c] / (actual[c] + chosen[c]);
    auc[c] = classes == 2 && c == 0 ? undefined : roc_auc(rows, static_cast<std::int32_t>(c));
  });
  const double binary_f1 = hits[1] > 0 ? f1[1] : 0;
  Value metrics = Value::map(
      {{"accuracy", std::accumulate(hits.begin(), hits.end(), 0.0) / static_cast<double>(rows.labels.size())},
       {"balanced_accuracy", mean_of_defined(recall)},
       {"f1", classes == 2 ? binary_f1 : mean_of_defined(f1)},
       {"roc_auc", number_or_null(mean_of_defined(auc))},
       {"log_loss", number_or_null(log_loss(rows))}});
  if (confusion.empty()) return metrics;
  Value& matrix = metrics.set("confusion", Value::list());
  for (const auto* row = confusion.data(); row != confusion.data() + confusion.size(); row += classes) {
    matrix.push_back(Value::list(std::vector<Value>(row, row + classes)));
  }
  return metrics;
}

Value flag_metrics(std::span<const double> truth, std::span<const double> predicted) {
  const std::vector<std::int32_t> labels(truth.begin(), truth.end());
  std::vector<double> probabilities;
  for (const double probability : predicted) probabilities.insert(probabilities.end(), {1 - probability, probability});
  return class_metrics({labels, probabilities, 2});
}

Value value_metrics(std::span<const double> truth, std::span<const double> predicted) {
  const double mean = mean_of(truth);
  double squared = 0;
  double absolute = 0;
  double spread = 0;
  for (std::size_t i = 0; i < truth.size(); ++i) {
    squared += (predicted[i] - truth[i]) * (predicted[i] - truth[i]);
    absolute += std::abs(predicted[i] - truth[i]);
    spread += (truth[i] - mean) * (truth[i] - mean);
  }
  const auto count = static_cast<double>(truth.size());
  const auto [low, high] = std::ranges::minmax(truth);
  const double r2 = low < high ? 1 - squared / spread : squared == 0 ? 1 : 0;
  return Value::map({{"rmse", number_or_null(std::sqrt(squared / count))},
                     {"mae", number_or_null(absolute / count)},
                     {"r2", number_or_null(truth.size() < 2 ? undefined : r2)}});
}

std::vector<double> column_of(std::span<const double> matrix, std::size_t column, std::size_t width) {
  std::vector<double> values;
  for (std::size_t i = column; i < matrix.size(); i += width) values.push_back(matrix[i]);
  return values;
}

/// The squared error over that of always predicting `mean`.
Value normalised_error(const Value& rmse, const std::vector<double>& truth, double mean) {
  const double trivial = value_metrics(truth, std::vector(truth.size(), mean)).at("rmse").number();
  return rmse.is_null() || trivial == 0 ? Value() : Value(std::pow(rmse.number() / trivial, 2));
}

/// The errors are over all bins of all frames.
Value sound_metrics(std::span<const double> spectra, bool is_enhanced, const Part& part,
                    const AudioSettings& settings) {
  Value metrics = Value::map({{"rmse", value_metrics(part.truth, spectra).at("rmse")}});
  audio::add_quality(metrics, is_enhanced ? spectra : std::span<const double>(), part, settings);
  return metrics;
}

Value target_metrics(std::span<const double> decoded, std::span<const std::string> per_target, const Part& part,
                     const Preprocessing& preprocessing, std::size_t target) {
  const std::size_t targets = preprocessing.targets.size();
  const std::size_t each = std::max<std::size_t>(per_target.size(), 1);
  const std::vector<double> truth = column_of(part.truth, target, targets);
  const auto output = [&](std::size_t i) { return column_of(decoded, target * each + i, targets * each); };
  Value metrics = (preprocessing.task == Task::regression ? value_metrics : flag_metrics)(
      truth, output(central_output(per_target)));
  if (preprocessing.window)
    metrics.set("nmse", normalised_error(metrics.at("rmse"), truth, preprocessing.targets[target].mean));
  if (per_target.empty()) return metrics;
  Value& coverage = metrics.set("coverage", Value::map());
  for (std::size_t i = 0; i < each; ++i) {
    const double below =
        std::inner_product(truth.begin(), truth.end(), output(i).begin(), 0.0, std::plus(), std::less_equal());
    coverage.set(per_target[i], below / static_cast<double>(truth.size()));
  }
  return metrics;
}

}  // namespace

Value decoded_metrics(std::span<const double> decoded, std::span<const std::string> per_target, const Part& part,
                      const Preprocessing& preprocessing) {
  if (preprocessing.task == Task::classification) {
    return class_metrics({part.samples->labels, decoded, preprocessing.classes.size()});
  }
  if (preprocessing.audio)
    return sound_metrics(audio::predicted_spectra(decoded, part, preprocessing), true, part, *preprocessing.audio);
  std::vector<Value::Entry> each;
  for (const Target& target : preprocessing.targets) {
    each.push_back({target.name, target_metrics(decoded, per_target, part, preprocessing, each.size())});
  }
  if (each.size() == 1) return each.front().value;
  Value metrics = Value::map();
  for (const MetricSpec& spec : metric_specs(preprocessing)) {
    std::vector<double> values;
    for (const Value::Entry& entry : each) {
      if (!entry.value.at(spec.name).is_null()) values.push_back(entry.value.at(spec.name).number());
    }
    metrics.set(spec.name, number_or_null(mean_of_defined(values)));
  }
  metrics.set("targets", Value::map(std::move(each)));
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

Value baseline_metrics(const Part& part, const Preprocessing& preprocessing) {
  if (preprocessing.audio)
    return sound_metrics(audio::noisy_spectra(part, preprocessing), false, part, *preprocessing.audio);
  const std::vector<std::int64_t>& counts = preprocessing.class_counts;
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  std::vector<double> guesses;
  for (std::int64_t row = 0; row < part.count(); ++row) {
    for (const std::int64_t count : counts) guesses.push_back(static_cast<double>(count) / total);
    for (const Target& target : preprocessing.targets) guesses.push_back(target.mean);
  }
  Value metrics = decoded_metrics(guesses, {}, part, preprocessing);
  metrics.erase("confusion");
  metrics.erase("targets");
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
