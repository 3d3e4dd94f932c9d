#include "explain/importance.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/parallel.h"
#include "engine/portable/streams.h"
#include "prepare/part_store.h"
#include "prepare/scoring.h"

namespace lamina {
namespace {

/// Computes only the log loss or the RMSE. A `MetricTally` would also sort the scores, for metrics that are not needed.
struct ErrorMeasure {
  double operator()(std::span<const double> decoded) const {
    const auto surprise = [](double chance) {
      return -std::log(std::max(chance, std::numeric_limits<double>::epsilon()));
    };
    const std::size_t width = decoded.size() / picks.size();
    const std::size_t targets = std::max<std::size_t>(labelled.truth.size() / labelled.count(), 1);
    std::vector<double> sums(targets);
    for (std::size_t i = 0; i < picks.size(); ++i) {
      if (task == Task::classification) {
        sums[0] += surprise(decoded[i * width + labelled.samples->labels[picks[i]]]);
        continue;
      }
      for (std::size_t target = 0; target < targets; ++target) {
        const double error =
            decoded[i * width + target * (width / targets) + central] - labelled.truth[picks[i] * targets + target];
        sums[target] += task == Task::regression ? error * error : surprise(1 - std::abs(error));
      }
    }
    for (double& sum : sums) sum /= static_cast<double>(picks.size());
    for (double& sum : sums) sum = task == Task::regression ? std::sqrt(sum) : sum;
    return mean_of(sums);
  }

  const Part& labelled;
  std::span<const std::int64_t> picks;
  Task task;
  std::size_t central;
};

}  // namespace

Importance permutation_importance(const Mixer& mixer, const Part& labelled, std::span<const std::int64_t> picks,
                                  Task task, std::span<const std::string> per_target, int shuffles) {
  const ErrorMeasure error_of{labelled, picks, task, central_output(per_target)};
  const std::int64_t rows = std::ssize(picks);
  const std::vector<double> plain = mixer.predict(rows, [](std::int64_t row) { return Mixer::Mixture{row}; });
  Importance importance{task == Task::regression ? "rmse" : "log_loss", error_of(plain), rows, shuffles};

  // All columns get the same shuffles, so that chance favours none of them.
  std::vector<std::int64_t> donors;
  for (int shuffle = 0; shuffle < shuffles; ++shuffle) {
    const Shuffle order(InlinePhilox(), 0, shuffle, static_cast<unsigned>(rows));
    for (unsigned row = 0; row < rows; ++row) donors.push_back(order(row));
  }
  std::vector<int> columns(mixer.columns().size());
  std::iota(columns.begin(), columns.end(), 0);
  // [column][shuffle].
  std::vector<double> rises(columns.size() * shuffles);
  for_each_range(std::ssize(rises), std::max<std::int64_t>(outputs_at_once / std::ssize(plain), 1), [&](RowRange some) {
    const std::vector<double> outputs = mixer.predict(some.count * rows, [&](std::int64_t i) {
      const std::int64_t rise = some.first + i / rows, row = i % rows;
      return Mixer::Mixture{row, donors[rise % shuffles * rows + row], {&columns[rise / shuffles], 1}};
    });
    parallel_for(some.count, [&](std::int64_t i) {
      rises[some.first + i] = error_of(std::span(outputs).subspan(i * plain.size(), plain.size())) - importance.error;
    });
  });
  for (const int column : columns) {
    const Summary own = Summary::of(std::span(rises).subspan(static_cast<std::size_t>(column) * shuffles, shuffles));
    importance.columns.push_back({mixer.columns()[column], own.mean, std::sqrt(own.squares / (shuffles - 1))});
  }
  if (std::ranges::all_of(rises, [](double rise) { return std::isfinite(rise); }))
    std::ranges::stable_sort(importance.columns, std::greater(), &Importance::Column::mean);
  else
    importance.error = NAN;
  return importance;
}

}  // namespace lamina
