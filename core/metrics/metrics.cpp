#include "metrics/metrics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/large_vector.h"
#include "base/parallel_ranges.h"

namespace lamina {
namespace {

/// A confusion matrix of more classes is never shown cell by cell, so its rows are packed to save memory.
constexpr std::size_t most_unpacked_classes = 100;

constexpr double undefined = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t most_confusion_classes = 1000;
constexpr double least_rows_to_share = 250'000;

}  // namespace

Value number_or_null(double number) { return std::isnan(number) ? Value() : Value(number); }

double mean_of_defined(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  return values.empty() ? undefined : mean_of(values);
}

std::vector<double> column_of(std::span<const double> matrix, std::size_t column, std::size_t width) {
  std::vector<double> values = reserved_vector<double>(matrix.empty() ? 0 : matrix.size() / width);
  for (std::size_t i = column; i < matrix.size(); i += width) values.push_back(matrix[i]);
  return values;
}

std::span<const MetricSpec> ClassificationMetrics::specs() {
  static const std::vector<MetricSpec> specs = {
      {"accuracy", true},  {"balanced_accuracy", true}, {"f1", true},     {"roc_auc", true},
      {"log_loss", false}, {"precision", true},         {"recall", true}, {"pr_auc", true}};
  return specs;
}

ClassificationMetrics::ClassificationMetrics(std::size_t classes, std::size_t most_scores, const DecisionRule& rule)
    : classes_(classes),
      rule_(rule),
      most_rows_(most_scores / classes / classes),
      each_(classes),
      confusion_(classes <= most_confusion_classes ? classes * classes : 0) {}

void ClassificationMetrics::add(std::size_t label, std::span<const double> probabilities) {
  if (each_[label].keeps(count(label, outcome_of(label, probabilities)))) keep(each_[label], probabilities);
}

void ClassificationMetrics::add(std::span<const std::int32_t> labels, std::span<const double> probabilities) {
  constexpr std::size_t step = 32 * items_in_task;
  std::vector<Outcome> outcomes;
  // Rows that may be kept, each with its place within its class.
  std::vector<std::pair<std::size_t, std::int64_t>> candidates(std::min(step, labels.size()));
  for (std::size_t first = 0; first < labels.size(); first += step) {
    const auto row = [&](std::size_t i) { return probabilities.subspan((first + i) * classes_, classes_); };
    outcomes.resize(std::min(step, labels.size() - first));
    parallel_for_items(std::ssize(outcomes),
                       [&](std::int64_t i) { outcomes[i] = outcome_of(labels[first + i], row(i)); });
    // A branch on whether a row is kept would often be mispredicted, so the candidates are collected without one. A
    // stride only grows, so they include every row that will be kept.
    std::size_t found = 0;
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      const std::int64_t place = count(labels[first + i], outcomes[i]);
      candidates[found] = {i, place};
      found += static_cast<std::size_t>(each_[labels[first + i]].keeps(place));
    }
    for (const auto& [i, place] : std::span(candidates).first(found)) {
      if (Class& own = each_[labels[first + i]]; own.keeps(place)) keep(own, row(i));
    }
  }
}

ClassificationMetrics::Outcome ClassificationMetrics::outcome_of(std::size_t label,
                                                                 std::span<const double> probabilities) const {
  // Rows are scaled to sum to 1, since a model trained with a loss of values need not give probabilities.
  constexpr double least = std::numeric_limits<double>::epsilon();
  double sum = 0;
  for (const double probability : probabilities) sum += std::max(probability, least);
  return {rule_.choose(probabilities), std::log(std::max(probabilities[label], least) / sum)};
}

inline std::int64_t ClassificationMetrics::count(std::size_t label, Outcome outcome) {
  ++rows_;
  ++each_[outcome.choice].chosen;
  each_[label].hits += static_cast<int>(outcome.choice == label);
  if (!confusion_.empty()) ++confusion_[label * classes_ + outcome.choice];
  log_loss_ -= outcome.log_likelihood;
  return each_[label].actual++;
}

Value ClassificationMetrics::metrics() const {
  const std::optional<std::size_t> positive = rule_.positive_of(classes_);
  // NaN leaves a class out of a mean.
  std::vector<double> found(classes_), f1(classes_, undefined), precision = f1, recall = f1, roc_auc = f1, pr_auc = f1;
  const auto score_class = [&](std::int64_t c) {
    const Class& own = each_[c];
    const auto actual = static_cast<double>(own.actual), chosen = static_cast<double>(own.chosen),
               hits = static_cast<double>(own.hits);
    const bool is_positive = positive == static_cast<std::size_t>(c);
    found[c] = hits / actual;
    if (positive ? is_positive : actual + chosen > 0) {
      f1[c] = 2 * hits / std::max(actual + chosen, 1.0);
      precision[c] = hits / std::max(chosen, 1.0);
      recall[c] = hits / std::max(actual, 1.0);
    }
    if (most_rows_ == 0 || (classes_ == 2 && !is_positive)) return;
    const Ranking ranking = ranking_of(c);
    roc_auc[c] = ranking.roc_auc();
    if (!positive || is_positive) pr_auc[c] = ranking.pr_auc(thinning_of(own));
  };
  // With few classes and many rows, the classes are scored one after another, so that each ranking has all threads.
  const auto classes = static_cast<std::int64_t>(classes_);
  if (classes == 2 || (2 * classes <= thread_count() && rows_ > least_rows_to_share)) {
    for (std::int64_t c = 0; c < classes; ++c) score_class(c);
  } else {
    parallel_for(classes, score_class);
  }
  double hits = 0;
  for (const Class& own : each_) hits += static_cast<double>(own.hits);
  Value metrics = Value::map({{"accuracy", hits / rows_},
                              {"balanced_accuracy", mean_of_defined(found)},
                              {"f1", mean_of_defined(f1)},
                              {"roc_auc", number_or_null(mean_of_defined(roc_auc))},
                              {"log_loss", number_or_null(log_loss_ / rows_)},
                              {"precision", mean_of_defined(precision)},
                              {"recall", mean_of_defined(recall)},
                              {"pr_auc", number_or_null(mean_of_defined(pr_auc))}});
  if (confusion_.empty()) return metrics;
  Value& matrix = metrics.set("confusion", Value::list());
  for (const auto* row = confusion_.data(); row != confusion_.data() + confusion_.size(); row += classes_) {
    const Value counts = Value::list(std::vector<Value>(row, row + classes_));
    matrix.push_back(classes_ > most_unpacked_classes ? counts.packed() : counts);
  }
  return metrics;
}

void ClassificationMetrics::keep(Class& own, std::span<const double> probabilities) const {
  if (most_rows_ == 0) return;
  for (const double probability : probabilities) own.scores.push_back(probability);
  if (own.scores.size() < std::max<std::size_t>(most_rows_, 2) * classes_) return;
  const std::size_t rows = own.scores.size() / classes_;
  for (std::size_t row = 2; row < rows; row += 2)
    std::copy_n(&own.scores[row * classes_], classes_, &own.scores[row / 2 * classes_]);
  own.scores.resize((rows + 1) / 2 * classes_);
  own.stride *= 2;
}

double ClassificationMetrics::thinning_of(const Class& own) const {
  return static_cast<double>(own.actual) * static_cast<double>(classes_) / static_cast<double>(own.scores.size());
}

Ranking ClassificationMetrics::ranking_of(std::size_t label) const {
  Ranking ranking(column_of(each_[label].scores, label, classes_));
  for (const Class& other : each_) {
    if (&other != &each_[label]) ranking.add_negatives(column_of(other.scores, label, classes_), thinning_of(other));
  }
  return ranking;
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
