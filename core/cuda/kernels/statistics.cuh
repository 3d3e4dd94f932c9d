#pragma once

// A chain whose first formula takes the mean or the variance of each column over the batch. A block owns eight columns
// of all the rows, so it finds their statistics and runs the chain without waiting for any other block.

#include "cuda/kernels/chain.cuh"

namespace lamina {

inline constexpr int statistics_threads = 256;

/// The operand for statistic `Which`, 0 for the mean and 1 for the variance, with its running average in `Running`.
template <int Which, class Running, Index MomentumBits> struct Statistic {
  template <class Site> LAMINA_INLINE static auto get(const Site& site) { return site.statistics[Which]; }
  template <class Site> LAMINA_INLINE static void take(Site& site, const typename Site::Values& gradient) {
    site.statistic_gradients[Which] += gradient;
  }

  /// One row has no variance, so such a batch uses the running average and leaves it alone.
  template <class Site> LAMINA_INLINE static void settle(Site& site, const typename Site::Values& running) {
    const int rows = site.c.run.total_rows;
    if (rows == 1) site.statistics[Which] = running;
    if (rows == 1 || threadIdx.x != 0) return;
    const Real unbiased = Which == 0 ? 1 : Real(rows) / Real(rows - 1);
    site.template put<Running>(running + Real(__longlong_as_double(MomentumBits)) * (get(site) * unbiased - running));
  }

  template <class Site> LAMINA_INLINE static auto running(const Site& site) { return site.template get<Running>(); }
};

/// `Kept` has four rows: the mean and the variance, for backward, and two sums. Where ranks share the batch, a kernel
/// runs only the rounds from `First` to `Last`, and the ranks add up those sums between the kernels.
template <class Chain, class Kept, class... Statistics> class BatchStatistics {
 public:
  /// The rounds find the mean, find the variance, and run the chain.
  template <int First, int Last> LAMINA_INLINE static void forward(const Run& run) {
    Context c(run);
    Site site(c);
    await_previous_kernel();
    const Array<Row, sizeof...(Statistics)> running{Statistics::running(site)...};
    const Real share = Real(1) / Real(run.total_rows);
    const Row mean = share * sum_in_round<0, First, Last>(site, [&] { return Chain::input(site); });
    if constexpr (Last == 0) return;
    const Row variance = share * sum_in_round<1, First, Last>(site, [&] {
                           const Row distance = Chain::input(site) - mean;
                           return distance * distance;
                         });
    if constexpr (Last == 1) return;
    // Every thread must have read the running averages before one of them writes.
    if constexpr (First == 2) __syncthreads();
    site.statistics = {mean, variance};
    int index = 0;
    (Statistics::settle(site, running[index++]), ...);
    for (int i = 0; i < 2; ++i) keep(site, i, site.statistics[i]);
    for_each_row(site, [&] { Chain::forward(site, site.template get<typename Chain::Input>()); });
  }

  /// The rounds find the statistics' gradients, and then run the chain's backward again with what flows through them.
  template <int First, int Last> LAMINA_INLINE static void backward(const Run& run) {
    Context c(run);
    Site site(c);
    await_previous_kernel();
    site.statistics = {kept(site, 0), kept(site, 1)};
    const auto direct = [](Site& own) {
      return Chain::input_gradient(own, own.template get<typename Chain::OutputGradient>());
    };
    Array<Row, 2> gradients;
    if constexpr (First == 0) {
      Site probe = site;
      for_each_row(probe, [&] { direct(probe); });
      for (int i = 0; i < 2; ++i) leave_part(i, probe.statistic_gradients[i]);
      __syncthreads();
      for (int i = 0; i < 2; ++i) gradients[i] = totals(i);
      for (int i = 0; i < 2 && Last == 0; ++i) keep(site, 2 + i, gradients[i]);
      if constexpr (Last == 0) return;
    } else {
      gradients = {kept(site, 2), kept(site, 3)};
    }
    const Real share = run.total_rows == 1 ? 0 : Real(1) / Real(run.total_rows);
    for_each_row(site, [&] {
      const Row indirect = share * (gradients[0] + 2 * gradients[1] * (Chain::input(site) - site.statistics[0]));
      Chain::finish(site, direct(site) + indirect);
    });
    flush(site, typename Chain::Sinks{});
  }

 private:
  using Row = typename Chain::Row;
  static constexpr int columns = Row::count;
  static constexpr int warps = statistics_threads / 32;
  static_assert(Row::group == 1 && columns == 8);

  struct Site : SiteOf<Chain> {
    using SiteOf<Chain>::SiteOf;
    Array<Row, 2> statistics;
    Array<Row, 2> statistic_gradients;
  };

  template <class Visit> LAMINA_INLINE static void for_each_row(Site& site, Visit visit) {
#pragma unroll 2
    for (site.row = threadIdx.x; site.row < site.c.run.rows; site.row += statistics_threads) visit();
  }

  LAMINA_INLINE static Row kept(const Site& site, int row) { return site.read(Kept::row(site.c, row)); }
  LAMINA_INLINE static void keep(const Site& site, int row, const Row& values) {
    if (threadIdx.x == 0) store<columns>(Kept::row(site.c, row) + Row::column(0), values.values.items);
  }

  LAMINA_INLINE static Real* parts(int sum) { return reinterpret_cast<Real*>(shared_memory) + sum * warps * columns; }

  /// Leaves the warp's part of a sum. Each exchange halves the columns that a thread still adds up.
  LAMINA_INLINE static void leave_part(int sum, Row own) {
#pragma unroll
    for (int half = columns / 2; half > 0; half /= 2) {
      const bool is_upper = (threadIdx.x & 4 * half) != 0;
#pragma unroll
      for (int i = 0; i < half; ++i) {
        const Real sent = is_upper ? own.values[i] : own.values[i + half];
        own.values[i] = (is_upper ? own.values[i + half] : own.values[i]) + __shfl_xor_sync(~0U, sent, 4 * half);
      }
    }
    Real total = own.values[0];
    for (int distance = 2; distance > 0; distance /= 2) total += __shfl_xor_sync(~0U, total, distance);
    if (threadIdx.x % 4 == 0) parts(sum)[threadIdx.x / 4] = total;
  }

  /// After a barrier, the block's sum of the column `threadIdx.x % columns`.
  LAMINA_INLINE static Real own_total(int sum) {
    Real total = 0;
#pragma unroll
    for (int warp = 0; warp < warps; ++warp) total += parts(sum)[warp * columns + threadIdx.x % columns];
    return total;
  }

  LAMINA_INLINE static Row totals(int sum) {
    const Real own = own_total(sum);
    Row all;
#pragma unroll
    for (int i = 0; i < columns; ++i) all.values[i] = __shfl_sync(~0U, own, i);
    return all;
  }

  template <int Round, int First, int Last, class Term> LAMINA_INLINE static Row sum_in_round(Site& site, Term term) {
    if constexpr (Round < First) return kept(site, 2 + Round);
    Row sum;
    for_each_row(site, [&] { sum += term(); });
    leave_part(Round, sum);
    __syncthreads();
    sum = totals(Round);
    if constexpr (Round == Last) keep(site, 2 + Round, sum);
    return sum;
  }

  template <class... Sinks> LAMINA_INLINE static void flush(const Site& site, List<Sinks...>) {
#pragma unroll
    for (int i = 0; i < Chain::sums; ++i) leave_part(2 + i, site.sums[i]);
    __syncthreads();
    if (threadIdx.x >= columns) return;
    [[maybe_unused]] int sum = 2;
    (Sinks::take(site.c, Row::column(0) + threadIdx.x, own_total(sum++)), ...);
  }
};

}  // namespace lamina
