#include "export/smoothing.h"

#include <algorithm>
#include <cmath>

#include "series/smoothing.h"

namespace lamina {
namespace {

using series::smoother_count;
using series::SmootherGains;

// A smoother is a column: first those of the values, and then those of the logarithms. The state has a row each for
// the level, the slope and the errors, and then the season's pattern, which turns so that the next row's comes first.
enum StateRow { level_row, slope_row, error_row, pattern_row };

/// A value for each smoother: the first for the bank that smooths values, and the second for that of logarithms.
std::vector<double> by_bank(double of_values, double of_logarithms) {
  std::vector<double> each(SmootherGains::count, of_values);
  each.resize(smoother_count, of_logarithms);
  return each;
}

template <class Get> Tensor of_gains(Tensor like, const Get& get) {
  std::vector<double> each;
  for (std::size_t k = 0; k < smoother_count; ++k) each.push_back(get(k % SmootherGains::count));
  return like.constant(each);
}

Tensor of_gains(Tensor like, const SmootherGains::Each& gains) {
  return of_gains(like, [&](std::size_t k) { return gains[k]; });
}

template <class Get> Tensor matrix(Tensor like, int rows, int columns, const Get& get) {
  std::vector<double> cells;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) cells.push_back(get(row, column));
  }
  return like.constant(cells).reshaped(rows, columns);
}

/// The starting slope of the values and of their logarithms, as [1, 2]. `first` holds the first rows, as [lags, 2].
Tensor first_rise(Tensor first, int lags, int season) {
  const auto weight = [&](int, int i) {
    const double sign = (i >= lags - season ? 1 : 0) - (i < season ? 1 : 0);
    return series::shows_rise(lags, season) ? sign / season / (lags - season) : 0;
  };
  return matrix(first, 1, lags, weight).op("MatMul", first);
}

Tensor first_state(Tensor first, Tensor rise, int lags, int season) {
  const SmootherGains& gains = series::smoother_gains();
  const auto each = [&](Tensor of_banks) { return of_banks.columns(by_bank(0, 1)); };
  const int head = std::min(lags, season);
  const auto share = [&](int place, int i) {
    const int cycles = (lags - place + season - 1) / season;
    return lags >= season && i % season == place ? 1.0 / cycles : 0;
  };
  const Tensor flat = first - matrix(first, lags, 1, [](int i, int) { return i; }) * rise;
  const Tensor means = matrix(first, season, lags, share).op("MatMul", flat);
  const Tensor pattern = each(means - means.column_sums() / season) *
                         of_gains(first, [&](std::size_t k) { return gains.seasonal[k] > 0 ? 1 : 0; });
  const Tensor slope = each(rise) * of_gains(first, [&](std::size_t k) { return gains.slope[k] > 0 ? 1 : 0; });
  const Tensor level = each(first.rows(0, head).column_sums() / head) -
                       (each(rise) * of_gains(first, gains.drift) + slope) * ((head + 1) / 2.0);
  return joined({level, slope, level * 0, pattern}, 0);
}

/// One step of all smoothers. `row` holds six numbers: the value, its logarithm, the rise of each of those two, the
/// gain of a plain mean, and the constant 1.
Tensor next_state(Tensor state, Tensor row, int season) {
  const SmootherGains& gains = series::smoother_gains();
  const Tensor carried = state.rows_at({slope_row}) * of_gains(row, gains.damping);
  const Tensor expected =
      state.rows_at({level_row}) + row.rows_at(by_bank(2, 3)) * of_gains(row, gains.drift) + carried;
  const Tensor current = state.rows_at({pattern_row});
  const Tensor miss = row.rows_at(by_bank(0, 1)) - expected - current;
  const Tensor bend = miss * (miss / 6 - 0.5) * row.constant(by_bank(0, 1)) + 1;
  const Tensor error = miss.op("Abs") * row.rows_at(by_bank(5, 0)).op("Abs") * bend;
  const Tensor gain = row.rows_at({4}).op("Max", of_gains(row, gains.least_seasonal)) * of_gains(row, gains.seasonal);
  return joined({expected + miss * of_gains(row, gains.level), carried + miss * of_gains(row, gains.slope),
                 state.rows_at({error_row}) * series::error_memory + error, state.rows(pattern_row + 1, Tensor::to_end),
                 current + miss * gain * (season > 1 ? 1 : 0)},
                0);
}

/// [horizon, smoother].
Tensor forecasts_of(Tensor state, Tensor rise, const Window& window) {
  const SmootherGains& gains = series::smoother_gains();
  const auto reach = [&](int step, int k) {
    const double damping = gains.damping[k % SmootherGains::count];
    return damping * (1 - std::pow(damping, step + 1)) / (1 - damping);
  };
  std::vector<double> pattern_rows;
  for (int step = 0; step < window.horizon; ++step) pattern_rows.push_back(pattern_row + step % window.season);
  const Tensor steps = matrix(state, window.horizon, 1, [](int step, int) { return step + 1; });
  return state.rows_at({level_row}) + steps * rise.columns(by_bank(0, 1)) * of_gains(state, gains.drift) +
         matrix(state, window.horizon, smoother_count, reach) * state.rows_at({slope_row}) +
         state.rows_at(pattern_rows);
}

}  // namespace

Tensor row_numbers(Tensor column) { return (column * 0 + 1).running_sums() - 1; }

Tensor delayed(Tensor matrix, int rows, int columns) {
  const Tensor zeros = matrix.constant(std::vector<double>(std::size_t{1} * rows * columns)).reshaped(rows, columns);
  return joined({zeros, matrix}, 0).rows(0, -rows);
}

Tensor trace_smoothing(Tensor past, const Window& window, std::span<const double> preferences) {
  // This is used as a lower bound and never added, since ONNX Runtime drops the addition of what is 0 in float32.
  constexpr double tiny = 1e-300;
  const int lags = window.lags, season = window.season;
  const Tensor index = row_numbers(past);
  const Tensor values = joined({past, past.op("Max", tiny).op("Log")}, 1);
  const Tensor first = values.rows(0, lags), start_rise = first_rise(first, lags, season);

  int first_measured = lags;
  while (!series::shows_rise(first_measured + 1, season)) ++first_measured;
  const Tensor sums = values.running_sums(), is_early = index.below(first_measured);
  const Tensor measured = (sums - delayed(sums, season, 2) - (values * index.below(season)).column_sums()) /
                          ((index + (1 - season)).op("Max", 1) * season);
  const Tensor rises = joined({start_rise, is_early * start_rise - (is_early - 1) * measured}, 0);
  const Tensor mean_gains = past.constant({1.0 * season}) / (index.op("Max", lags) + season);

  Graph& graph = *past.graph;
  const Tensor rows = joined({values, rises.rows(0, -1), mean_gains, past * 0 + 1}, 1);
  const auto step = [&](int state, int row) { return next_state({&graph, state}, {&graph, row}, season).value; };
  const Tensor state{&graph, graph.scan(first_state(first, start_rise, lags, season).value, rows.value, step)};

  const Tensor sharpness = (index * std::log(series::error_memory)).op("Exp").column_sums().op("Sqrt");
  const Tensor no_logarithms = past.op("ReduceMin").below(tiny) * past.constant(by_bank(0, 1e9));
  const Tensor weights = (past.constant({preferences.begin(), preferences.end()}) - no_logarithms -
                          sharpness * state.rows_at({error_row}).op("Max", tiny).op("Log"))
                             .op("Softmax");
  const Tensor banks =
      matrix(past, smoother_count, 2, [](int k, int bank) { return k / int{SmootherGains::count} == bank ? 1 : 0; });
  const Tensor parts = (forecasts_of(state, rises.rows_at({-1}), window) * weights).op("MatMul", banks);
  const Tensor log_share = weights.op("MatMul", banks).columns({1});
  return parts.columns({0}) + log_share * (parts.columns({1}) / log_share.op("Max", tiny)).op("Exp");
}

}  // namespace lamina
