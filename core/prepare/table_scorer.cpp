#include "prepare/table_scorer.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "base/large_vector.h"
#include "base/parallel_ranges.h"

namespace lamina {
namespace {

constexpr std::size_t most_bounded_scores = 1 << 21;

class TableScorer : public Scorer {
 public:
  TableScorer(const Preprocessing& preprocessing, std::span<const std::string> per_target, bool is_bounded)
      : preprocessing_(preprocessing),
        per_target_(per_target.begin(), per_target.end()),
        has_nmse_(std::ranges::count(metric_specs(preprocessing), "nmse", &MetricSpec::name) > 0),
        counts_(std::max<std::size_t>(preprocessing.targets.size(), 1)) {
    const std::size_t scores = is_bounded ? most_bounded_scores / counts_.size() : SIZE_MAX;
    for (Counts& counts : counts_) {
      if (preprocessing.task != Task::regression)
        counts.classes.emplace(std::max<std::size_t>(preprocessing.classes.size(), 2), scores, preprocessing.decision);
      counts.covered.resize(per_target.size());
    }
  }

  void add(std::span<const double> decoded, const Part& part) override {
    if (!preprocessing_.classes.empty() && part.count() > 0) counts_[0].classes->add(part.samples->labels, decoded);
    const std::size_t targets = preprocessing_.targets.size();
    const std::size_t each = outputs_for_each(per_target_);
    for (std::size_t target = 0; target < targets; ++target) {
      Counts& counts = counts_[target];
      const std::vector<double> truth = column_of(part.truth, target, targets);
      const auto output = [&](std::size_t i) { return column_of(decoded, target * each + i, targets * each); };
      const std::vector<double> predicted = output(central_output(per_target_));
      for (std::size_t row = 0; counts.classes && row < truth.size(); ++row)
        counts.classes->add(static_cast<std::size_t>(truth[row]), std::array{1 - predicted[row], predicted[row]});
      counts.values.add(truth, predicted);
      if (has_nmse_) counts.trivial.add(truth, std::vector(truth.size(), preprocessing_.targets[target].mean));
      for (std::size_t i = 0; i < counts.covered.size(); ++i) {
        counts.covered[i] +=
            std::inner_product(truth.begin(), truth.end(), output(i).begin(), 0.0, std::plus(), std::less_equal());
      }
    }
  }

  void add_baseline(const Part& part) override {
    const std::vector<std::int64_t>& counts = preprocessing_.class_counts;
    const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
    std::vector<double> guess;
    for (const std::int64_t count : counts) guess.push_back(static_cast<double>(count) / total);
    for (const Target& target : preprocessing_.targets) guess.push_back(target.mean);
    std::vector<double> guesses = large_vector<double>(part.count() * guess.size());
    parallel_for_items(part.count(),
                       [&](std::int64_t row) { std::ranges::copy(guess, guesses.begin() + row * std::ssize(guess)); });
    add(guesses, part);
  }

  Value metrics() const override {
    if (counts_.size() == 1) return metrics_of(counts_.front());
    std::vector<Value::Entry> each;
    for (const Target& target : preprocessing_.targets) each.push_back({target.name, metrics_of(counts_[each.size()])});
    Value metrics = Value::map();
    for (const MetricSpec& spec : metric_specs(preprocessing_)) {
      std::vector<double> values;
      for (const Value::Entry& entry : each) {
        const Value* own = entry.value.find(spec.name);
        if (own != nullptr && !own->is_null()) values.push_back(own->number());
      }
      metrics.set(spec.name, number_or_null(mean_of_defined(values)));
    }
    metrics.set("targets", Value::map(std::move(each)));
    return metrics;
  }

 private:
  struct Counts {
    std::optional<ClassificationMetrics> classes;
    RegressionMetrics values;
    /// `nmse` is relative to always predicting the training rows' mean.
    RegressionMetrics trivial;
    /// For each quantile, the rows whose truth is not above it.
    std::vector<double> covered;
  };

  Value metrics_of(const Counts& counts) const {
    Value metrics = counts.classes ? counts.classes->metrics() : counts.values.metrics();
    if (has_nmse_) {
      const double trivial = counts.trivial.squared_error();
      metrics.set("nmse", trivial == 0 ? Value() : number_or_null(counts.values.squared_error() / trivial));
    }
    if (per_target_.empty() || has_unknown_outputs(per_target_)) return metrics;
    Value& coverage = metrics.set("coverage", Value::map());
    for (std::size_t i = 0; i < per_target_.size(); ++i)
      coverage.set(per_target_[i], counts.covered[i] / counts.values.count());
    return metrics;
  }

  const Preprocessing& preprocessing_;
  std::vector<std::string> per_target_;
  bool has_nmse_;
  /// There is one for each dense target, or one for the labels.
  std::vector<Counts> counts_;
};

}  // namespace

std::unique_ptr<Scorer> score_targets(const Preprocessing& preprocessing, std::span<const std::string> per_target,
                                      bool is_bounded) {
  return std::make_unique<TableScorer>(preprocessing, per_target, is_bounded);
}

}  // namespace lamina
