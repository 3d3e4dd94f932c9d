// The mean and the variance of each column over the batch, for a chain whose first formula takes them.

#include <algorithm>

#include "base/parallel.h"
#include "cpu/batch.h"
#include "cpu/simd.h"

namespace lamina {
namespace {

// A thread takes whole cache lines of each row, and all the rows, so that no sum depends on the number of threads.
constexpr int columns_at_once = 128;

/// The input of a chain, which is without its bias, and the statistics, which are with it.
template <class S> struct Columns {
  Columns(const CpuBatch<S>& batch, const Stage& stage)
      : layer(batch.model().layers[stage.links.front().layer]),
        width(stage.width),
        rows(batch.rows() * stage.members),
        total((batch.share != nullptr ? batch.share->total : batch.rows()) * stage.members),
        x(batch.at(stage.input)),
        bias(stage.bias < 0 ? nullptr : batch.weights + batch.layout.places[stage.bias].offset),
        mean(batch.at(stage.statistics) + mean_row * width),
        variance(batch.at(stage.statistics) + variance_row * width) {}

  S bias_of(int column) const { return bias != nullptr ? bias[column] : S(0); }

  /// Calls `visit(first, end)` on ranges that cover the columns.
  template <class Visit> void in_ranges(const Visit& visit) const {
    if (std::int64_t{rows} * width < 2 * min_thread_values) return visit(0, width);
    parallel_for(ceil_div(width, columns_at_once), [&](std::int64_t part) {
      const int first = static_cast<int>(part) * columns_at_once;
      visit(first, std::min(first + columns_at_once, width));
    });
  }

  const Layer& layer;
  int width;
  int rows;
  /// The rows on all ranks.
  int total;
  const S* x;
  const S* bias;
  S* mean;
  S* variance;
};

/// Sums the values, or with `centre` their squared distances from it.
template <class S>
LAMINA_VECTORISED void sum_columns(const Columns<S>& all, int first, int end, const S* centre, S* __restrict sums) {
  std::fill(sums + first, sums + end, S(0));
  for (const S* x = all.x; x != all.x + std::int64_t{all.rows} * all.width; x += all.width) {
    for (int i = first; i < end; ++i) sums[i] += centre == nullptr ? x[i] : (x[i] - centre[i]) * (x[i] - centre[i]);
  }
}

/// Adds `offset + factor * (x - centre)` to each row of `dx`, and sums the result over the rows.
template <class S>
LAMINA_VECTORISED void correct(const Columns<S>& all, int first, int end, const S* offset, const S* factor,
                               const S* centre, S* __restrict dx, S* __restrict sums) {
  for (const S* x = all.x; x != all.x + std::int64_t{all.rows} * all.width; x += all.width, dx += all.width) {
    for (int i = first; i < end; ++i) {
      dx[i] += offset[i] + factor[i] * (x[i] - centre[i]);
      sums[i] += dx[i];
    }
  }
}

}  // namespace

template <class S> void take_statistics(const CpuBatch<S>& batch, const Stage& stage) {
  const Columns<S> all(batch, stage);
  const auto average = [&](const S* centre, S* result) {
    all.in_ranges([&](int first, int end) { sum_columns(all, first, end, centre, result); });
    if (batch.share != nullptr) batch.share->sum(std::span(result, all.width));
    for (int i = 0; i < all.width; ++i) result[i] /= S(all.total);
  };
  if (all.total > 1) {
    average(nullptr, all.mean);
    average(all.mean, all.variance);
    for (int i = 0; i < all.width; ++i) all.mean[i] += all.bias_of(i);
  }
  for (const Operand& operand : all.layer.operands) {
    if (!operand.is_statistic()) continue;
    const bool is_mean = operand.kind == Operand::Kind::batch_mean;
    S* running = batch.weights + batch.layout.places[operand.index].offset;
    S* own = is_mean ? all.mean : all.variance;
    // One row has no variance, so such a batch uses the running averages and leaves them alone.
    if (all.total == 1) std::copy_n(running, all.width, own);
    const S unbiased = is_mean || all.total == 1 ? S(1) : S(all.total) / S(all.total - 1);
    for (int i = 0; i < all.width; ++i) running[i] += S(operand.momentum) * (own[i] * unbiased - running[i]);
  }
}

template <class S> void back_through_statistics(const CpuBatch<S>& batch, const Stage& stage) {
  if (stage.input_gradient < 0) return;
  const Columns<S> all(batch, stage);
  thread_local std::vector<S> memory;
  memory.assign(std::size_t{4} * all.width, S(0));
  S* offset = memory.data();
  S* factor = offset + all.width;
  S* centre = factor + all.width;
  S* sums = stage.bias < 0 ? centre + all.width : batch.gradients + batch.layout.places[stage.bias].offset;
  for (const Operand& operand : all.layer.operands) {
    if (!operand.is_statistic() || all.total == 1) continue;
    const bool is_mean = operand.kind == Operand::Kind::batch_mean;
    const S* gradient = batch.gradients + batch.layout.places[operand.index].offset;
    for (int i = 0; i < all.width; ++i) (is_mean ? offset : factor)[i] = gradient[i] * (is_mean ? 1 : 2) / S(all.total);
  }
  if (batch.share != nullptr) batch.share->sum(std::span(offset, 2 * all.width));
  for (int i = 0; i < all.width && all.total > 1; ++i) centre[i] = all.mean[i] - all.bias_of(i);
  all.in_ranges([&](int first, int end) {
    correct(all, first, end, offset, factor, centre, batch.at(stage.input_gradient), sums);
  });
}

template void take_statistics(const CpuBatch<float>&, const Stage&);
template void take_statistics(const CpuBatch<double>&, const Stage&);
template void back_through_statistics(const CpuBatch<float>&, const Stage&);
template void back_through_statistics(const CpuBatch<double>&, const Stage&);

}  // namespace lamina
