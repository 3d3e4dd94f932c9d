#include "data/tally.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "base/parallel.h"
#include "data/audio/frames.h"
#include "data/scaler.h"

namespace lamina {
namespace {

constexpr double undefined = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t most_confusion_classes = 1000;
constexpr std::size_t most_bounded_scores = 1 << 21;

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

class ClassTally {
 public:
  ClassTally(std::size_t classes, std::size_t most_scores)
      : classes_(classes),
        most_rows_(most_scores / classes / classes),
        each_(classes),
        confusion_(classes <= most_confusion_classes ? classes * classes : 0) {}

  void add(std::size_t label, std::span<const double> probabilities) {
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

  Value metrics() const {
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

 private:
  struct Class {
    std::int64_t actual = 0;
    double chosen = 0;
    double hits = 0;
    /// [row][class], for every `stride`-th of its rows.
    std::vector<double> scores;
    std::int64_t stride = 1;
  };

  void keep(Class& own, std::span<const double> probabilities) const {
    if (most_rows_ == 0 || own.actual % own.stride != 0) return;
    own.scores.insert(own.scores.end(), probabilities.begin(), probabilities.end());
    const std::size_t rows = own.scores.size() / classes_;
    if (rows < std::max<std::size_t>(most_rows_, 2)) return;
    for (std::size_t row = 2; row < rows; row += 2)
      std::copy_n(&own.scores[row * classes_], classes_, &own.scores[row / 2 * classes_]);
    own.scores.resize((rows + 1) / 2 * classes_);
    own.stride *= 2;
  }

  /// The chance that a row of this class scores above one of another, with a tie counting half.
  double roc_auc(std::size_t label) const {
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

  std::size_t classes_;
  /// Of each class's scores.
  std::size_t most_rows_;
  std::vector<Class> each_;
  std::vector<std::int64_t> confusion_;
  double rows_ = 0;
  double log_loss_ = 0;
};

struct ValueTally {
  Summary truth;
  double squared = 0;
  double absolute = 0;

  void add(std::span<const double> actual, std::span<const double> predicted) {
    truth.merge(Summary::of(actual));
    for (std::size_t i = 0; i < actual.size(); ++i) {
      squared += (predicted[i] - actual[i]) * (predicted[i] - actual[i]);
      absolute += std::abs(predicted[i] - actual[i]);
    }
  }

  double count() const { return static_cast<double>(truth.count); }
  Value rmse() const { return number_or_null(std::sqrt(squared / count())); }

  Value metrics() const {
    const double r2 = truth.low < truth.high ? 1 - squared / truth.squares : squared == 0 ? 1 : 0;
    return Value::map({{"rmse", rmse()},
                       {"mae", number_or_null(absolute / count())},
                       {"r2", number_or_null(truth.count < 2 ? undefined : r2)}});
  }
};

}  // namespace

struct MetricTally::Counts {
  std::optional<ClassTally> classes;
  ValueTally values;
  /// For a series: of always predicting the training rows' mean.
  ValueTally trivial;
  /// For each quantile, the rows whose truth is not above it.
  std::vector<double> covered;
};

MetricTally::MetricTally(const Preprocessing& preprocessing, std::span<const std::string> per_target, bool is_bounded)
    : preprocessing_(preprocessing),
      per_target_(per_target.begin(), per_target.end()),
      counts_(preprocessing.audio ? 1 : std::max<std::size_t>(preprocessing.targets.size(), 1)) {
  const std::size_t scores = is_bounded ? most_bounded_scores / counts_.size() : SIZE_MAX;
  for (Counts& counts : counts_) {
    if (preprocessing.task != Task::regression)
      counts.classes.emplace(std::max<std::size_t>(preprocessing.classes.size(), 2), scores);
    counts.covered.resize(per_target.size());
  }
}

MetricTally::MetricTally(MetricTally&&) noexcept = default;
MetricTally::~MetricTally() = default;

void MetricTally::add(std::span<const double> decoded, const Part& part) {
  if (preprocessing_.audio)
    return counts_[0].values.add(part.truth, audio::predicted_spectra(decoded, part, preprocessing_));
  const std::size_t classes = preprocessing_.classes.size();
  for (std::int64_t row = 0; classes > 0 && row < part.count(); ++row)
    counts_[0].classes->add(part.samples->labels[row], decoded.subspan(row * classes, classes));
  const std::size_t targets = preprocessing_.targets.size();
  const std::size_t each = std::max<std::size_t>(per_target_.size(), 1);
  for (std::size_t target = 0; target < targets; ++target) {
    Counts& counts = counts_[target];
    const std::vector<double> truth = column_of(part.truth, target, targets);
    const auto output = [&](std::size_t i) { return column_of(decoded, target * each + i, targets * each); };
    const std::vector<double> predicted = output(central_output(per_target_));
    for (std::size_t row = 0; counts.classes && row < truth.size(); ++row)
      counts.classes->add(static_cast<std::size_t>(truth[row]), std::array{1 - predicted[row], predicted[row]});
    counts.values.add(truth, predicted);
    if (preprocessing_.window)
      counts.trivial.add(truth, std::vector(truth.size(), preprocessing_.targets[target].mean));
    for (std::size_t i = 0; i < counts.covered.size(); ++i) {
      counts.covered[i] +=
          std::inner_product(truth.begin(), truth.end(), output(i).begin(), 0.0, std::plus(), std::less_equal());
    }
  }
}

void MetricTally::add_baseline(const Part& part) {
  if (preprocessing_.audio) return counts_[0].values.add(part.truth, audio::noisy_spectra(part, preprocessing_));
  const std::vector<std::int64_t>& counts = preprocessing_.class_counts;
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  std::vector<double> guesses;
  for (std::int64_t row = 0; row < part.count(); ++row) {
    for (const std::int64_t count : counts) guesses.push_back(static_cast<double>(count) / total);
    for (const Target& target : preprocessing_.targets) guesses.push_back(target.mean);
  }
  add(guesses, part);
}

Value MetricTally::metrics() const {
  if (preprocessing_.audio) {
    return Value::map(
        {{"rmse", counts_[0].values.rmse()}, {"lsd", {}}, {"segmental_snr", {}}, {"by_snr", Value::list()}});
  }
  const auto metrics_of = [&](const Counts& counts) {
    Value metrics = counts.classes ? counts.classes->metrics() : counts.values.metrics();
    if (preprocessing_.window) {
      const double trivial = counts.trivial.squared;
      metrics.set("nmse", number_or_null(trivial == 0 ? undefined : counts.values.squared / trivial));
    }
    if (per_target_.empty()) return metrics;
    Value& coverage = metrics.set("coverage", Value::map());
    for (std::size_t i = 0; i < per_target_.size(); ++i)
      coverage.set(per_target_[i], counts.covered[i] / counts.values.count());
    return metrics;
  };
  if (counts_.size() == 1) return metrics_of(counts_.front());
  std::vector<Value::Entry> each;
  for (const Target& target : preprocessing_.targets) each.push_back({target.name, metrics_of(counts_[each.size()])});
  Value metrics = Value::map();
  for (const MetricSpec& spec : metric_specs(preprocessing_)) {
    std::vector<double> values;
    for (const Value::Entry& entry : each) {
      if (!entry.value.at(spec.name).is_null()) values.push_back(entry.value.at(spec.name).number());
    }
    metrics.set(spec.name, number_or_null(mean_of_defined(values)));
  }
  metrics.set("targets", Value::map(std::move(each)));
  return metrics;
}

Value MetricTally::brief_metrics() const {
  Value brief = metrics();
  brief.erase("confusion");
  brief.erase("targets");
  return brief;
}

}  // namespace lamina
