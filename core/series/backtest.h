#pragma once

#include <string>
#include <vector>

#include "series/intervals.h"

namespace lamina::series {

/// One target of one series around the start of a forecast, for a chart.
struct ForecastExample {
  std::string series;
  std::string target;
  /// The past, and then the rows that were forecast.
  std::vector<double> times;
  std::vector<double> actual;
  /// These are for the last of those rows. The band is the 80% interval.
  std::vector<double> forecast = {}, lower = {}, upper = {}, seasonal = {};
};

struct Backtest {
  /// The task's metrics, the most `steps` of one forecast, and the `series` and `rows` in all.
  Value metrics;
  std::vector<ForecastExample> examples;
};

/// Forecasts every row of a part in closed loop, from the part's first row in each series.
Backtest score_closed_loop(Forecaster model, std::span<const std::string> per_target, const Part& part,
                           const ErrorProfile& errors);

}  // namespace lamina::series
