#include "explain/shapley.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/parallel.h"
#include "engine/portable/streams.h"
#include "prepare/part_store.h"

namespace lamina {
namespace {

/// Few columns are cheap, so they get many orders.
constexpr int few_columns = 8;
constexpr std::int64_t orders_for_few = 2048;
constexpr std::int64_t orders_for_many = 128;
/// This many predictions are always affordable. A job of few rows spends them on more orders, or on exact values.
constexpr std::int64_t cheap_predictions = 2'500'000;
constexpr std::int64_t most_chosen_orders = 1 << 15;
constexpr int most_exact_columns = 16;

/// The coalitions and background rows whose predictions explain a row. All rows share one design, so equal rows get
/// equal values.
class Design {
 public:
  /// A coalition, which is the first `size` columns of an order, against one background row.
  struct Term {
    std::int64_t background;
    std::size_t order;
    int size;
  };

  /// Every coalition.
  Design(int columns, std::span<const std::int64_t> background) : columns_(columns) {
    for (unsigned members = 0; members < 1U << columns; ++members) {
      const auto is_member = [&](int column) { return (members >> column & 1U) != 0; };
      const std::span<int> order = add_order();
      const auto size = static_cast<int>(std::stable_partition(order.begin(), order.end(), is_member) - order.begin());
      for (const std::int64_t row : background) terms_.push_back({row, members, size});
    }
    // Shapley's weight is the share of all orders that have `size` given columns first, and another given one next.
    for (int size = 0; size < columns; ++size)
      weights_.push_back(std::beta(size + 1, columns - size) / static_cast<double>(background.size()));
    paths_ = static_cast<double>(background.size());
  }

  /// Samples `pairs` random orders for each background row, each with its reverse. Such antithetic pairs are exact for
  /// a model whose interactions involve at most two columns.
  Design(int columns, std::span<const std::int64_t> background, std::int64_t pairs) : columns_(columns) {
    for (std::int64_t pair = 0; pair < pairs * std::ssize(background); ++pair) {
      const Shuffle shuffle(InlinePhilox(), 0, pair, columns);
      for (const bool is_reversed : {false, true}) {
        for (int& column : add_order()) column = static_cast<int>(shuffle(is_reversed ? columns - 1 - column : column));
        for (int size = 0; size <= columns; ++size)
          terms_.push_back({background[pair / pairs], orders_.size() / columns - 1, size});
        ++paths_;
      }
    }
  }

  const std::vector<Term>& terms() const { return terms_; }
  std::int64_t sampled_orders() const { return weights_.empty() ? static_cast<std::int64_t>(paths_) : 0; }
  std::span<const int> order_of(const Term& term) const {
    return std::span(orders_).subspan(term.order * columns_, columns_);
  }

  /// Adds the part that one prediction has in `shares`, which holds a value for each column and then the base.
  void add(const Term& term, double prediction, std::span<double> shares) const {
    const std::span<const int> order = order_of(term);
    if (term.size == 0) shares[columns_] += prediction / paths_;
    if (weights_.empty()) {
      if (term.size > 0) shares[order[term.size - 1]] += prediction / paths_;
      if (term.size < columns_) shares[order[term.size]] -= prediction / paths_;
      return;
    }
    for (int i = 0; i < columns_; ++i)
      shares[order[i]] += prediction * (i < term.size ? weights_[term.size - 1] : -weights_[term.size]);
  }

 private:
  std::span<int> add_order() {
    for (int column = 0; column < columns_; ++column) orders_.push_back(column);
    return std::span(orders_).last(columns_);
  }

  int columns_;
  std::vector<int> orders_;
  std::vector<Term> terms_;
  /// By the size of a coalition. Empty where orders are sampled.
  std::vector<double> weights_;
  /// How often the empty coalition occurs.
  double paths_ = 0;
};

/// Rows from all over the range of the predictions, which stand for the others better than random ones would.
std::vector<std::int64_t> stratified(std::vector<std::int64_t> rows, std::span<const double> predictions,
                                     std::size_t width, std::span<const std::size_t> explained, std::int64_t count) {
  const auto key = [&](std::int64_t row) {
    const auto value = [&](std::size_t output) { return predictions[row * width + output]; };
    const std::size_t largest = std::ranges::max(explained, {}, value);
    return std::pair(largest, value(largest));
  };
  std::ranges::stable_sort(rows, {}, key);
  std::vector<std::int64_t> chosen(count);
  for (std::int64_t i = 0; i < count; ++i) chosen[i] = rows[(2 * i + 1) * std::ssize(rows) / (2 * count)];
  return chosen;
}

}  // namespace

ShapleyValues shapley_values(const Mixer& mixer, std::span<const double> predictions,
                             std::span<const std::size_t> outputs, std::int64_t orders) {
  const auto columns = static_cast<int>(mixer.columns().size());
  const std::int64_t rows = std::ssize(outputs);
  const std::size_t width = predictions.size() / mixer.rows();
  std::vector<std::size_t> explained(outputs.begin(), outputs.end());
  std::ranges::sort(explained);
  explained.erase(std::unique(explained.begin(), explained.end()), explained.end());

  const bool is_own_background = mixer.rows() == rows;
  std::vector<std::int64_t> background(is_own_background ? rows : mixer.rows() - rows);
  std::iota(background.begin(), background.end(), mixer.rows() - std::ssize(background));
  const std::int64_t cheap = orders > 0 ? 0 : cheap_predictions / rows;
  if (orders == 0)
    orders = std::clamp(cheap / (columns + 1), columns <= few_columns ? orders_for_few : orders_for_many,
                        most_chosen_orders);
  const std::int64_t pairs = (orders + 1) / 2;
  const bool is_exact =
      columns <= most_exact_columns && std::ssize(background) << columns <= std::max(2 * pairs * (columns + 1), cheap);
  const bool is_thinned = !is_exact && std::ssize(background) > pairs;
  if (is_thinned) background = stratified(background, predictions, width, explained, pairs);
  const Design design =
      is_exact ? Design(columns, background) : Design(columns, background, pairs / std::ssize(background));

  const std::vector<Design::Term>& terms = design.terms();
  const std::int64_t count = std::ssize(terms);
  const std::size_t each = columns + 1;
  // [row][share], and the mean over the rows as [explained output][share].
  std::vector<double> own(rows * each), means(explained.size() * each);
  const auto place_of = [&](std::int64_t row) {
    return std::ranges::lower_bound(explained, outputs[row]) - explained.begin();
  };
  const std::int64_t step = std::max<std::int64_t>(outputs_at_once / (count * static_cast<std::int64_t>(width)), 1);
  for_each_range(rows, step, [&](RowRange some) {
    const std::vector<double> mixed = mixer.predict(some.count * count, [&](std::int64_t i) {
      const Design::Term& term = terms[i % count];
      return Mixer::Mixture{term.background, some.first + i / count, design.order_of(term).first(term.size)};
    });
    std::vector<double> shares(some.count * means.size());
    parallel_for(some.count * std::ssize(explained), [&](std::int64_t task) {
      const double* values = &mixed[task / explained.size() * count * width + explained[task % explained.size()]];
      for (std::int64_t i = 0; i < count; ++i)
        design.add(terms[i], values[i * width], std::span(shares).subspan(task * each, each));
    });
    for (std::size_t i = 0; i < shares.size(); ++i) means[i % means.size()] += shares[i] / static_cast<double>(rows);
    for (std::int64_t i = 0; i < some.count; ++i)
      std::copy_n(&shares[i * means.size() + place_of(some.first + i) * each], each, &own[(some.first + i) * each]);
  });

  // If the explained rows were the whole background, each column's values would have the mean 0. So any other mean is
  // the error of thinning the background. Moving it into the base makes the values exact for a model without
  // interactions.
  const bool is_centred = is_thinned && is_own_background;
  ShapleyValues result{{}, {}, std::ssize(background), design.sampled_orders()};
  for (std::int64_t row = 0; row < rows; ++row) {
    result.bases.push_back(own[row * each + columns]);
    for (int column = 0; column < columns; ++column) {
      const double error = is_centred ? means[place_of(row) * each + column] : 0;
      result.values.push_back(own[row * each + column] - error);
      result.bases.back() += error;
    }
  }
  return result;
}

}  // namespace lamina
