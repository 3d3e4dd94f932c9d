#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "series/smoothing.h"
#include "series/window.h"

namespace lamina::series {

/// The factor by which the weight of a change in `Past::unit` decays with each step.
double change_memory(const Window& window);
/// `Past::unit` takes this share from the changes of the whole past, and at least this share of the window's deviation.
inline constexpr double long_run_share = 0.05, least_unit_share = 0.003;

/// All that a forecast knows of one target of one series, from its rows so far. It is fed a value at a time, so nothing
/// that it gives can depend on a later row.
class Past {
 public:
  /// With `smooths`, it has a `smoothing` once it has `window.lags` values.
  Past(const Window& window, bool smooths);

  void add(double value);

  /// The last `lags` values, oldest first, or as many as there are.
  std::span<const double> values() const;
  /// For each of those, its change over one season, or 0 where the past does not reach that far.
  std::span<const double> changes() const;
  /// The seasonal naive forecast for the row `step` after the next. It is the last value until a season has passed.
  double seasonal(int step) const;

  struct Spread {
    double mean;
    double deviation;
  };
  /// Over `values`, and over the whole past.
  Spread window_spread() const;
  Spread whole_spread() const;

  /// The mean size of a change over one season, in the whole past.
  double mean_change() const;
  /// The same, weighted towards recent changes. It is the unit of a forecast's errors, and is 0 only for a constant
  /// past.
  double unit() const;
  /// The least that a forecast may be: 0 until a value has been below that.
  double floor() const;

  const Smoothing& smoothing() const { return smoothing_.value(); }

 private:
  std::size_t lags_, season_;
  double memory_;
  bool smooths_;
  std::optional<Smoothing> smoothing_;
  /// The latest values and changes: at least a window and a season of them.
  std::vector<double> values_, changes_;
  std::size_t count_ = 0;
  double mean_ = 0, squares_ = 0;
  double all_changes_ = 0, late_changes_ = 0, late_weight_ = 0;
  bool was_negative_ = false;
};

}  // namespace lamina::series
