#include "metrics/metrics.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/parallel.h"

namespace lamina {
namespace {

constexpr double undefined = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t most_confusion_classes = 1000;

}  // namespace

std::size_t predicted_class(std::span<const double> probabilities) {
  return std::ranges::max_element(probabilities) - probabilities.begin();
}

Value number_or_null(double number) { return std::isnan(number) ? Value() : Value(number); }

double mean_of_defined(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  return values.empty() ? undefined : mean_of(values);
}

std::vector<double> column_of(std::span<const double> matrix, std::size_t column, std::size_t width) {
  std::vector<double> values;
  for (std::size_t i = column; i < matrix.size(); i += width) values.push_back(matrix[i]);
  return values;
}

std::span<const MetricSpec> ClassificationMetrics::specs() {
  static const std::vector<MetricSpec> specs = {
      {"accuracy", true}, {"balanced_accuracy", true}, {"f1", true}, {"roc_auc", true}, {"log_loss", false}};
  return specs;
}

ClassificationMetrics::ClassificationMetrics(std::size_t classes, std::size_t most_scores)
    : classes_(classes),
      most_rows_(most_scores / classes / classes),
      each_(classes),
      confusion_(classes <= most_confusion_classes ? classes * classes : 0) {}

void ClassificationMetrics::add(std::size_t label, std::span<const double> probabilities) {
  const std::size_t choice = predicted_class(probabilities);
  keep(each_[label], probabilities);
  ++rows_;
  ++each_[label].actual;
  ++each_[choice].chosen;
  each_[label].hits += choice == label;
  if (!confusion_.empty()) ++confusion_[label * classes_ + choice];
  // Rows are scaled to sum to 1, since a model trained with a loss of values need not give probabilities.
  constexpr double least = std::numeric_limits<double>::epsilon();
  double sum = 0;
  for (const double probability : probabilities) sum += std::max(probability, least);
  log_loss_ -= std::log(std::max(probabilities[label], least) / sum);
}

Value ClassificationMetrics::metrics() const {
  // 0 / 0 leaves out a class that does not occur.
  std::vector<double> recall(classes_), f1(classes_), auc(classes_);
  parallel_for(static_cast<std::int64_t>(classes_), [&](std::int64_t c) {
    const Class& own = each_[c];
    recall[c] = own.hits / static_cast<double>(own.actual);
    f1[c] = 2 * own.hits / (static_cast<double>(own.actual) + own.chosen);
    auc[c] = (classes_ == 2 && c == 0) || most_rows_ == 0 ? undefined : roc_auc(c);
  });
  double hits = 0;
  for (const Class& own : each_) hits += own.hits;
  const double binary_f1 = each_[1].hits > 0 ? f1[1] : 0;
  Value metrics = Value::map({{"accuracy", hits / rows_},
                              {"balanced_accuracy", mean_of_defined(recall)},
                              {"f1", classes_ == 2 ? binary_f1 : mean_of_defined(f1)},
                              {"roc_auc", number_or_null(mean_of_defined(auc))},
                              {"log_loss", number_or_null(log_loss_ / rows_)}});
  if (confusion_.empty()) return metrics;
  Value& matrix = metrics.set("confusion", Value::list());
  for (const auto* row = confusion_.data(); row != confusion_.data() + confusion_.size(); row += classes_) {
    matrix.push_back(Value::list(std::vector<Value>(row, row + classes_)));
  }
  return metrics;
}

void ClassificationMetrics::keep(Class& own, std::span<const double> probabilities) const {
  if (most_rows_ == 0 || own.actual % own.stride != 0) return;
  own.scores.insert(own.scores.end(), probabilities.begin(), probabilities.end());
  const std::size_t rows = own.scores.size() / classes_;
  if (rows < std::max<std::size_t>(most_rows_, 2)) return;
  for (std::size_t row = 2; row < rows; row += 2)
    std::copy_n(&own.scores[row * classes_], classes_, &own.scores[row / 2 * classes_]);
  own.scores.resize((rows + 1) / 2 * classes_);
  own.stride *= 2;
}

double ClassificationMetrics::roc_auc(std::size_t label) const {
  std::vector<double> positives = column_of(each_[label].scores, label, classes_);
  if (std::ranges::any_of(positives, [](double score) { return std::isnan(score); })) return undefined;
  std::ranges::sort(positives);
  double wins = 0;
  for (const Class& other : each_) {
    if (&other == &each_[label] || other.actual == 0) continue;
    double own_wins = 0;
    double rows = 0;
    for (std::size_t i = label; i < other.scores.size(); i += classes_, ++rows) {
      if (std::isnan(other.scores[i])) return undefined;
      const auto [tied, above] = std::equal_range(positives.begin(), positives.end(), other.scores[i]);
      own_wins += static_cast<double>(positives.end() - above) + static_cast<double>(above - tied) / 2;
    }
    wins += own_wins * (static_cast<double>(other.actual) / rows);
  }
  return wins / (static_cast<double>(positives.size()) * (rows_ - static_cast<double>(each_[label].actual)));
}

std::span<const MetricSpec> RegressionMetrics::specs() {
  static const std::vector<MetricSpec> specs = {{"rmse", false}, {"mae", false}, {"r2", true}};
  return specs;
}

void RegressionMetrics::add(std::span<const double> actual, std::span<const double> predicted) {
  truth_.merge(Summary::of(actual));
  for (std::size_t i = 0; i < actual.size(); ++i) {
    squared_ += (predicted[i] - actual[i]) * (predicted[i] - actual[i]);
    absolute_ += std::abs(predicted[i] - actual[i]);
  }
}

Value RegressionMetrics::rmse() const { return number_or_null(std::sqrt(squared_ / count())); }

Value RegressionMetrics::metrics() const {
  const double r2 = truth_.low < truth_.high ? 1 - squared_ / truth_.squares : squared_ == 0 ? 1 : 0;
  return Value::map({{"rmse", rmse()},
                     {"mae", number_or_null(absolute_ / count())},
                     {"r2", number_or_null(truth_.count < 2 ? undefined : r2)}});
}

}  // namespace lamina
